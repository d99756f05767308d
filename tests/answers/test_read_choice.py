import pytest

from besbench import read_choice

PLANETS = ["Venus", "Mars", "Jupiter", "Saturn"]
HEARSAY = ["Yes, as an admission.", "No, because the statement is hearsay."]
LIST = "A. Venus\nB. Mars\nC. Jupiter\nD. Saturn"


def replies(text):
    """One a line, with ¶ for a line break."""
    lines = text.strip().split("\n")
    return [line.strip().replace("¶", "\n").replace("LIST", LIST) for line in lines]


@pytest.mark.parametrize(
    "reply",
    replies(r"""
        B
        b.
        (B)
        [B]
        **B**
        "B"
        Ｂ
        B. Mars
        b. Mars
        b) mars
        (b) Mars
        B: Mars
        B - Mars
        B — Mars
        B Mars
        B.Mars
        B (Mars)
        B, Mars
        Mars (B)
        Mars (option B)
        Mars.
        **B. Mars**
        ### B. Mars
        - B. Mars
        Option B
        Option B: Mars
        Choice: B
        The letter B.
        ```text¶B¶```
        B) Mars¶¶A planet can be rusty.
        B¶¶I think that Venus is too hot.
        B, because it is rusty.
        B because it is rusty.
        B. Mars is the red planet.
        B. Mars. It is not blue.
        Answer: B
        answer: b
        ANSWER - B
        Answer = B
        Answer B
        Ans: B
        Answer:B
        **Answer:** B
        **Answer**¶¶B
        Answer: __B__
        Answer: `B`
        Answer: \(B\)
        Answer: \[ \text{(B)} \]
        $\boxed{B}$
        $\boxed{\textbf{B}}$
        $\boxed{\textbf{(B)}\ \text{Mars}}$
        \boxed{\mathrm{B}}
        \boxed{\text{Mars}}
        <answer>B</answer>
        <|begin_of_box|>B<|end_of_box|>
        {"answer": "B"}
        {'answer': 'B'}
        {"reason": "A is too hot", "choice": "b"}
        答案：B
        答案是B。
        La respuesta es B.
        The correct answer is (B).
        The answer is b because of rust.
        The answer is option B.
        The answer is clearly B.
        The answer to this question is B.
        The answer would most likely be B.
        The best option here is B.
        The right choice is B: Mars.
        Correct option: B
        The answer is:¶¶B. Mars
        The answer is B and A is wrong.
        The answer is B, not A.
        The answer is B, a rusty planet.
        The answer is B, I think.
        The answer is B. A is too hot.
        The answer is B. Actually, many people choose A.
        The answer is not A but B.
        The answer is not A. It is B.
        The answer is Mars.
        Answer: B. Mars¶C. Jupiter is wrong.
        Answer: B¶Option A is also wrong.
        I would pick B, as it is rusty.
        I'd go with B.
        I choose option B.
        I think it's B.
        I think B.
        I believe B is the right answer.
        My choice is B.
        It must be B.
        Probably B.
        Sure! B
        Of these, B fits best.
        There is no doubt that the answer is B.
        Rust is red, so B.
        The red planet is B. Mars.
        The red planet is **B**.
        The red planet is Mars.
        Mars is the red planet.
        That corresponds to option B.
        B is correct.
        B is the answer.
        B is the best choice.
        Option B is correct because of rust.
        Option (B), Mars, is correct.
        A is wrong. B is right.
        B is correct, and A, C and D are wrong.
        A. Venus is wrong.¶C. Jupiter is wrong.¶So the answer is B because of rust.
        Rust makes it red.¶¶B
        Rust makes it red.¶¶**B. Mars**
        B. Mars¶¶- A. Venus is too hot.¶- C. Jupiter is gas.¶- D. Saturn has rings.
        B. Mars¶* **A. Venus**: hot¶* **C. Jupiter**: gas
        B. Mars¶¶A. Venus is too hot.¶C. Jupiter is gas.
        B. Mars¶¶The other choices:¶A. Venus¶C. Jupiter¶D. Saturn
        B. Mars¶¶A. Venus is hot.¶B. Mars is rusty.¶C. Jupiter is gas.
        A. Venus - incorrect¶B. Mars - correct¶C. Jupiter - incorrect
        A. Venus ❌¶B. Mars ✅¶C. Jupiter ❌
        If the answer is A, it would be hot. The answer is B.
        The answer is A. Wait, that one is yellow. The answer is B.
        The answer is A. Actually, B is correct.
        At first the answer is A. Final answer: B
        As it is not hot the answer is B.
        Since Venus isn't red the correct answer is B
        B. Mars¶¶Question: Which is the largest?¶Answer: C
        B¶¶**Question 2:** Which is the largest?¶LIST¶Final answer: C
        Mars¶Q: Which is the largest?¶A: C
        Question: Which is red?¶LIST¶Answer: B¶¶Question: Which is the largest?¶Answer: C
        Let's think.¶Question: Which is red?¶Answer: B
        B. The next best answer is A.
        B. Mars. The second-best option is A.
        A. Venus¶¶Actually, it's B.
        A. Venus. Wait, B.
        C. Jupiter. Sorry, I meant B.
        C. Jupiter¶¶Actually, the answer would be B.
        C. Jupiter¶¶It is not red, though.¶Final answer: B
        A. Venus¶It is hot.¶B. Mars¶It is red.¶The answer is B.
        Venus is hot, so the answer would be B.
        LIST¶¶Answer: B
        LIST¶¶B
        Let's find the answer:¶LIST¶The answer is B.
    """),
)
def test_a_choice_is_read(reply):
    assert read_choice(reply, PLANETS) == "B"
    assert read_choice(reply.replace("\n", "\r\n"), PLANETS) == "B"


@pytest.mark.parametrize(
    "reply",
    replies("""
        E
        Because.
        I can't say.
        A planet is pretty.
        A good question! I don't know.
        The answer is A cell wall.
        The answer is a matter of taste.
        I would pick a planet at random.
        The answer is Dark.
        The answer is D-glucose.
        It has vitamin C.
        Vitamin C is the best choice for a cold.
        It is 20 °C.
        A or B
        A/B
        A, B, C or D
        (A) or (B)
        B and C
        B. Mars or C. Jupiter
        B. Mars¶C. Jupiter
        B. Mars¶D. Saturn
        Mars or Venus
        The answer is Mars or Venus.
        Either A or B is correct.
        Both A and B are correct.
        A is correct. B is correct.
        B is correct. C is also correct.
        The answer is B or C.
        The answer is B or maybe C
        Answer: A, B
        Answer: A (or possibly C)
        Answer: B, but it may be C
        Answer: A¶Answer: B
        Answer: A) w B) x C) y D) z
        Answer:¶A. w¶B. x¶C. y¶D. z
        The answer is:¶¶A. Venus¶¶B. Mars¶¶C. Jupiter
        - A. Venus¶- B. Mars¶- C. Jupiter¶- D. Saturn
        A. Venus¶It is hot.¶B. Mars¶It is red.
        A. Venus is hot.¶B. Mars is red.
        Venus, Mars, Jupiter, Saturn
        Reply with only the letter of the right choice: A, B, C or D.
        Not B.
        The answer is anything but B.
        It is not B.
        The answer is not B.
        The answer isn't B.
        The answer can't be B.
        The wrong answer is B.
        I don't think the answer is B.
        I would not pick B.
        B is not correct.
        B is incorrect.
        B. Mars is wrong.
        Answer A is wrong.
        It is not Mars.
        Mars is not the red planet.
        Is the answer B?
        If the answer is B, then it is rusty.
        The answer is B. Wait, that is wrong.
        As such I don't think the answer is B.
        Since it is not clear the answer is B.
        As nothing here does not hint the answer is B, I pass.
        I don't know.¶¶Question: Which is the largest?¶Answer: C
        B. Mars. For the hottest planet, the answer would be A.
        A. Venus. For the red planet, the answer would be B.
        B. Mars. For the hottest planet, A is correct.
        B is correct. For the hottest planet, the answer would be A.
        Mars. For the hottest planet, the answer would be A.
        B. Mars¶¶Actually, the largest is C. Jupiter, but it isn't red.
        B. Mars¶¶Actually, the largest is C.
        B. Mars. Actually, for the hottest planet, the answer would be A.
        Let us look at option A
        Let us go through them.¶A. Venus is hot, and
        A. Mars
        Answer choice A says Venus
        LIST
        ¶
    """),
)
def test_no_choice_is_guessed(reply):
    assert read_choice(reply, PLANETS) is None


@pytest.mark.parametrize(
    "reply",
    replies("""
        a
        a) Venus
        The answer is a.
        The correct answer is A and it's clear
        The correct answer is A which is hot
        The answer is A because of it
        A is correct.
        I'd say A.
        A. Venus¶¶- B. Mars is red.¶- C. Jupiter is gas.
        A. Venus¶¶B. Mars is wrong, as it is red.
        A. Venus¶¶Why not the others:¶B. Mars is red.¶C. Jupiter is gas.
    """),
)
def test_a_is_not_always_an_article(reply):
    assert read_choice(reply, PLANETS) == "A"


@pytest.mark.parametrize(
    ("reply", "choices", "letter"),
    [
        ("The answer is B cells.", ["B cells", "T cells"], "A"),
        ("The answer is A cell wall.", ["A nucleus", "A cell wall"], "B"),
        ("C. Both A and B", ["x", "y", "Both A and B"], "C"),
        ("Both A and B", ["x", "y", "Both A and B"], "C"),
        ("A", ["O", "A", "B"], "A"),
        ("B. A", ["O", "A", "B"], "B"),
        ("B. 12", ["1", "12", "2"], "B"),
        ("The answer is 12.", ["1", "12", "2"], "B"),
        ("The answer is 1.5", ["1", "12", "5"], None),
        ("-1", ["1", "-1"], "B"),
        ("B. False", ["True", "False"], "B"),
        ("B. Not wrong, Wrong", ["Wrong, Wrong", "Not wrong, Wrong"], "B"),
        ("B. No.", HEARSAY, "B"),
        ("B. No, because it is hearsay.", HEARSAY, "B"),
        ("B) No, it is hearsay", HEARSAY, "B"),
        ("A. No.", HEARSAY, None),
        ("B. Wrong.", HEARSAY, None),
        ("B. No, because the statement is hearsay - incorrect", HEARSAY, None),
        ("B. False positives go up", ["Bias", "False positives rise"], "B"),
        ("B. Incorrect usage", ["Bias", "Incorrect usage of a term"], "B"),
        ("B is incorrect.", ["Bias", "Incorrect usage of a term"], None),
        ("B. It is wrong.", ["Bias", "It is hot"], None),
        ("B. No.", ["Bias", "Nothing"], None),
        ("same", ["same", "same"], None),
        ("Answer: I", "abcdefghij", "I"),
        ("Answer: I think that it is J.", [f"item {n}" for n in range(10)], "J"),
        ("I am unsure.", [f"item {n}" for n in range(10)], None),
    ],
)
def test_the_choices_own_words_are_heeded(reply, choices, letter):
    assert read_choice(reply, choices) == letter


def test_an_answer_at_either_end_of_a_long_reply_is_read():
    filler = "It is a long story. " * 10_000
    assert read_choice(f"B\n{filler}", PLANETS) == read_choice(f"{filler}Answer: B", PLANETS) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        'It reads "No cat is a dog." The answer is (C).',
        'It reads "No cat is a dog." So it is C.',
        "(Venus is not it.) The answer is C.",
        "No cat is a dog: the answer is (C).",
        "No cat is a dog… The answer is C.",
    ],
)
def test_a_denial_ends_with_its_sentence(reply):
    assert read_choice(reply, PLANETS) == "C"
