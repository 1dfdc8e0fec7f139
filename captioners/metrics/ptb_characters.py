"""How the Stanford tokenizer (CoreNLP 3.4.1) classes characters, found by giving it each in turn."""

from functools import cache

# One character stands for each class, so that the rules' patterns stay short.
LOWER, UPPER, MARK, DIGIT, SYMBOL = "é", "É", "\u0301", "\u0660", "§"

_MARKS = (
    "2c2-2c5 2d2-2df 2e5-36f 375 378-379 384-385 3f6 483-487 55a-55f 591-5bd 5bf 5c1-5c2 5c4-5c5 5c7 615-61a"
    " 64b-65e 670 6d6-6ed 6fd-6fe 70f 711 730-74c 7a6-7b0 7eb-7f3 900-903 93c 93e-94e 951-955 962-963 981-983"
    " 9bc 9be-9c4 9c7-9c8 9cb-9cd 9d7 9e2-9e3 a01-a03 a3c a3e-a4f a81-a83 abc abe-acf b82 bbe-bc2 bc6-bc8"
    " bca-bcd c01-c03 c3e-c56 d3e-d44 d46-d48 e31 e34-e3a e47-e4e eb1 eb4-ebc ec8-ecd"
)
_SYMBOLS = (
    "80 a1-a9 ac ae-b1 b4 b6-b8 bc-bf d7 f7 37e 387 589 5be 5c0 5c3 5c6 5f3-5f4 600-603 606-60c 614 61b"
    " 61e-61f 66a 66d 6d4 700-70d 7f6-7f8 964-965 e3f e4f 1fbd 2016-2017 2020-2023 2030-2038 203b 203e-2042"
    " 207c-207e 208c-208e 20a0 20a4 20ac 2100-214f 2153-215e 2190-2bff 3002 3012 30fb ff01-ff0f ff1a-ff20"
    " ff3b-ff40 ff5b-ff65 ffe0-ffe1 ffe5-ffe6"
)


def _within(character: str, ranges: str) -> bool:
    spans = (span.split("-") for span in ranges.split())
    return any(int(span[0], 16) <= ord(character) <= int(span[-1], 16) for span in spans)


@cache
def shape(character: str) -> str:
    """The character that stands for this one's class, or itself if the rules know it by name."""
    if character.isascii() or character > "\uffff":  # past U+FFFF, Java sees two halves and drops both
        return character
    if character.isalpha():
        return UPPER if character.isupper() else LOWER
    if character.isdecimal():
        return DIGIT
    if _within(character, _MARKS):
        return MARK
    return SYMBOL if _within(character, _SYMBOLS) else character
