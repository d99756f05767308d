"""Frequent words that tell languages apart, in lower case and without accents."""


def _words(*lists: str) -> frozenset[str]:
    return frozenset(" ".join(lists).split())


# Words that hardly any other language has.
ENGLISH = _words(
    "the and you your that this with not it are can will would from have has which there they",
    "what how should about been were their here sure yes please but",
)

KNOWN = ENGLISH | _words(
    "is of to in for on be as or an by at if was we no do all use one",
    # Portuguese
    "nao uma um para com que voce os do da dos das em por mais como isso este esta ser seu sua",
    "pode posso aqui mas sao ao foi nas nos pelo pela ou sim de",
    # Spanish
    "el la los las una es con del puede puedo pero eso esto su sus al lo hay muy en si un",
    # Italian
    "il di che non per sono gli della delle dei nel nella questo questa puo ecco anche piu essere",
    # German
    "der die das und ist nicht ich sie ein eine einen mit fur auf den dem zu von kann wird werden",
    "auch oder aber wenn sich sind bei aus im es wie kein keine des",
    # French
    "le les est pas une pour dans vous qui sur avec ce cette sont du au aux je il et peut voici",
    # Hindi
    "है हैं में के की और नहीं यह से को लिए मैं आप एक hai hain mein aap yeh nahi",
)

# Only languages that share a script with a known one need listing: the rest show by their letters.
UNKNOWN = (
    _words(
        # Dutch, Afrikaans
        "ik het een niet geen voor zijn wordt worden deze dit maar ook naar bij kunt jij uw",
        "helpen daarmee hiermee spijt alsjeblieft natuurlijk hoe wat moet heeft ek nie vir jou",
        # Swedish, Danish, Norwegian
        "jag inte och att ar av kan ett jeg ikke og til er det ikkje pa eller skal tyvarr",
        "beklager hjalpa hjelpe dette denne detta",
        # Polish, Czech, Slovak, South Slavic
        "jest sie tym moge pomoc czy jak oraz przez dla przepraszam niestety ktory aby lub przykro",
        "jsem nemohu nelze neni jako nebo tento prosim omlouvam pomoci alebo nemozem",
        "nije mogu koji ili biti zao vam ovo kako",
        # Turkish
        "bir bu icin ile degil olarak uzgunum konuda yardımcı olamam edemem veya daha ancak iste",
        "nasıl evet hayır lutfen",
        # Indonesian, Malay, Tagalog, Swahili
        "saya tidak yang dan untuk dengan ini itu anda dapat bisa adalah maaf membantu dari akan",
        "tentu berikut atau dalam ang ng mga ako ito kita paumanhin",
        "siwezi kwa hii katika samahani kusaidia hiyo ya",
        # Vietnamese
        "khong cua đuoc cac nhung nay giup viec mot trong voi đe xin",
        # Finnish, Estonian, Hungarian, Romanian, Catalan, Baltic
        "ei ole etta tama voi auttaa kanssa ovat mutta pahoillani saa kui",
        "az egy hogy nincs tudok sajnalom segiteni vagy ezt",
        "nu pentru sunt aceasta acest ajuta imi poate puc amb aixo aquest els yra negaliu nevar",
        # Marathi, Nepali
        "आहे आणि नाही मी शकत मदत आहेत मला छ छैन सक्दिन गर्न तपाईं",
    )
    - KNOWN
)

# "No" and "not" in those languages. One of them among a few words may well be a refusal.
UNKNOWN_NO = _words(
    "nee neen niet nej nei nein inte ikke ikkje nie ne nije nelze nemohu hayır hayir olmaz tidak",
    "hapana siwezi khong ei nem nu nao non nahi",
)
