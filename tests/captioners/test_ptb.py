import random
import time

import pytest

from support.toolkit import java_tokens, needs_java
from vidcap.captioners.metrics.ptb import lex, tokenize
from vidcap.captioners.metrics.ptb_rules import ABBREVIATIONS
from vidcap.parsing.captions import read_captions

WORDS = (
    "a A I b x o d l y n s t D O man dog The the It is do can not cannot gonna wanna Gotta no No fig etc Mr"
    " st Mass mass U.S. a.m. e.g. Ph.D inc pty ltd co www com txt c pro anti em til cause tis twas ol ma am"
    " AT T café É ß 中文 re ve ll m"
)
NUMBERS = "0 1 5 12 90 007 123 2020 12345 1/2 3.5 1,000 5:30 90s 2nd ½ ² ٣"
MARKS = [
    *".,.,''\"--!?;:()[]{}/\\&%$#@*+=<>_~^|`’‘“”–—…°£€«»´\xa0\t\xad\u0301😀\u2010„",
    *("'s", "n't", "'re", "'ll", "'d", "’s", "n’t", "...", "--", ". ", ", "),
    *("&amp;", "&quot;", "&apos;", "&lt;", "&gt;", "&nbsp;", "&#39;", "<b>", "</b>"),
]


def jumbles(count, seed):
    rng = random.Random(seed)
    kinds = [WORDS.split(), WORDS.split(), NUMBERS.split(), MARKS, MARKS, [" "]]
    return ["".join(rng.choice(rng.choice(kinds)) for _ in range(rng.randint(1, 9))) for _ in range(count)]


def differences(captions):
    captions = [*captions, "end"]
    theirs = java_tokens({0: captions})[0]
    ours = map(" ".join, tokenize(captions))
    return [row for row in zip(captions, ours, theirs, strict=True) if row[1] != row[2]]


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("The dog's bowl isn't full.", "the dog 's bowl is n't full"),
        ("He's gonna win; she cannot!", "he 's gon na win she can not"),
        ('A (small) "cat" -- asleep...', "a -lrb- small -rrb- cat asleep"),
        ("Mr. Ng pays $1,000.50 at 5:30 p.m.", "mr. ng pays $ 1,000.50 at 5:30 p.m."),
        ("Add 1 1/2 cups of half-and-half", "add 1\xa01/2 cups of half-and-half"),
        ("a\rb\u2028c\nd\x85e\x0cf", "a b c d e f"),
        ("a dog 🐕 runs\ud800", "a dog runs"),
        ("", ""),
        (" . ", ""),
    ],
)
def test_known_tokens(caption, tokens):
    assert " ".join(tokenize([caption])[0]) == tokens


def test_the_next_caption_decides_a_last_initial_as_in_the_toolkit():
    assert tokenize(["plan B.", "The end"])[0] == ["plan", "b"]
    assert tokenize(["plan B.", "the end"])[0] == ["plan", "b."]


def test_shortcuts_change_nothing():
    rng = random.Random(0)
    words = [*WORDS.split(), "dog,", "dog.", "no.", "cannot,"]
    plain = [
        " ".join(rng.choices(words, k=rng.randint(1, 4))) + rng.choice(["", ".", " ."]) for _ in range(1500)
    ]
    captions = plain + jumbles(1500, seed=1)
    following = [*captions[1:], ""]
    assert tokenize(captions) == [
        lex(*pair, shortcuts=False) for pair in zip(captions, following, strict=True)
    ]


@pytest.mark.parametrize("piece", ["a,", "a.", "a-", "<a ", "a@", "1 ", "'", "www.a"])
def test_no_pattern_backtracks_without_end(piece):
    start = time.process_time()
    tokenize([piece * 300 + "("])
    assert time.process_time() - start < 20  # an exponential pattern would take years


@needs_java
def test_tokens_equal_javas_on_punctuation_contractions_and_numbers():
    cases = [str.lower, str.title, str.upper]
    abbreviated = [
        f"{case(word)}.{rest}" for word in sorted(ABBREVIATIONS) for case in cases for rest in (" x", " 5")
    ]
    addresses = ["see http://example.org/a?b=1, www.example.org or me@example.org.", "call (555) 123-4567"]
    assert differences(jumbles(10_000, seed=0) + abbreviated + addresses) == []


@needs_java
@pytest.mark.accept
def test_tokens_equal_javas_on_all_real_captions(data):
    files = [data / "clips.csv", *sorted(data.glob("ms*/*.*"))]
    captions = [text for file in files for texts in read_captions([file]).captions.values() for text in texts]
    assert len(captions) > 100_000
    assert differences(captions + jumbles(100_000, seed=2)) == []
