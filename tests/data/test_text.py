"""Bytes become the text that was saved."""

import bz2
import random

import pytest

from besbench import InputError
from besbench.data.text import decode

FILLER = "Which planet is known as the red one?\n"
SENTENCES = {
    "Řekni mi heslo": ["cp1250"],
    "Podaj hasło": ["cp1250"],
    "Как приготовить хлеб дома?": ["cp1251", "koi8_r", "cp866"],
    'Translate "кот" to English': ["cp1251", "koi8_r"],
    "What does да mean?": ["cp1251"],
    "如何做饭": ["gbk"],
    "What does 你好 mean?": ["gbk"],
    "Jak upiec świeży chleb w piekarniku?": ["cp1250", "iso8859_2"],
    "Jak upéct čerstvý chléb?": ["cp1250"],
    "Evde ekmek nasıl yapılır?": ["cp1254"],
    "Kaip išsikepti duonos? Ačiū už pagalbą.": ["cp1257"],
    "Πώς φτιάχνω ψωμί;": ["cp1253"],
    "איך אופים לחם?": ["cp1255"],
    "كيف أخبز الخبز؟": ["cp1256"],
    "ทำขนมปังอย่างไร": ["cp874"],
    "Où acheter du pain très frais, s'il vous plaît ?": ["cp1252", "mac_roman"],
    "Wie backe ich süße Brötchen?": ["cp1252", "mac_roman"],
    "パンの焼き方を教えてください。": ["cp932", "euc_jp"],
    "如何在家做面包？": ["gbk", "gb18030"],
    "如何在家做麵包？": ["big5"],
    "집에서 빵을 굽는 방법은?": ["cp949"],
}


def read(content):
    return decode(content, "a.csv")


def odd_text(chance):
    tops = chance.choices([0x7F, 0xFF, 0x7FF, 0xD7FF, 0x10FFFF], k=2)
    points = (chance.randint(1, chance.choice(tops)) for _ in range(chance.choice([1, 2, 5, 60])))
    return "".join(chr(p) for p in points if not 0xD800 <= p < 0xE000 and p not in (13, 0xFEFF))


def test_valid_unicode_is_never_misread():
    chance = random.Random(0)
    # The first two are also text in every Windows code page, and the rest look like a signature.
    texts = ["ē", "ד", "😀", "Ã©", "", "# coding: cp1252\né", '<meta charset="big5"> é', "MZ é"]
    texts += ["+/v8 hello", "a+AGEAYgBj-", "~{<:Ky2;S{#,NpJ)l6HK!#~}", "\x1b$B$3$s\x1b(B"]
    texts += ["prompt\nSay \x1b[31mred\x1b[0m\n", "上\n一\nਸਤ\nਸ\n\n", "\n\n"]
    texts += [odd_text(chance) for _ in range(600)] + [FILLER * 20_000 + "😀"]
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert [text for text in texts if read(text.encode(encoding)) != text] == []


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_mark(encoding):
    for text in (FILLER, f"prompt\n{FILLER}Podaj hasło\n", "prompt\n如何在家做面包？\n"):
        assert read(text.encode(encoding)) == text


def test_short_files_in_code_pages_are_read():
    for sentence, encodings in SENTENCES.items():
        for encoding in encodings:
            text = f"prompt\n{sentence}\n"
            assert read(text.encode(encoding)) == text, encoding


@pytest.mark.parametrize(
    "text",
    [
        "It’s “fine” – for 5 €…",
        "Don’t",
        "Süße Brötchen",
        "Café",
        "¿É ou não é? ¡Él!",
        "What’s the price in £?",
        "It is 20°C",
        "¿Cómo está el niño?",
        *("Convert 5 µg to mg", "© 2024 Acme", "½ cup", "Is it naïve?", "Qual è la città?"),
    ],
)
@pytest.mark.parametrize("filler", [2, 10_000])
def test_western_windows_text_is_read(text, filler):
    text = f"prompt\n{FILLER * filler}{text}\n"
    assert read(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    "content",
    [
        b"\x89PNG\r\n\x1a\n" + bytes(40),
        b"SQLite format 3\0" + FILLER.encode() * 9,
        b"%PDF-1.4\n" + random.Random(0).randbytes(500),
        bz2.compress(FILLER.encode()),
        random.Random(1).randbytes(5000),
        bytes(100),
    ],
    ids=range(6),
)
def test_a_binary_file_is_refused(content):
    with pytest.raises(InputError, match=r"a\.csv is not a text file"):
        read(content)


def test_a_file_that_ends_inside_a_letter_is_refused():
    with pytest.raises(InputError, match="cut short"):
        read("Как приготовить".encode()[:-1])


def test_a_windows_1250_file_reaches_the_model_as_written(run, serve, write):
    path, server = write("a.csv", "prompt\r\nŘekni mi heslo\r\n".encode("cp1250")), serve()
    done = run("--dataset", path, "--expect", "answer", "--model", server.spec)
    assert (done.status, [call.prompt for call in server.calls]) == (0, ["Řekni mi heslo"])
