import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidcap.parsing.tokens import with_words, words


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A man, running.", "a man running"),
        ("The dog's 'ball' isn't the dogs'", "the dog's ball isn't the dogs"),
        ("It’s a T-shirt (3D)", "it's a t shirt 3d"),
        ("one\r\ntwo\u00a0three\u2028four_five", "one two three four five"),
        ("<unknown> =SUM(A1)", "unknown sum a1"),
        ("CAFE\u0301 Straße co\u00adop", "café straße coop"),
        ("Человек идёт. लड़का दौड़ता है।", "человек идёт लड़का दौड़ता है"),
        ("一个人在跑步。", "一个人在跑步"),
        ("cat🐈🐈 👍🏽 👨\u200d👩\u200d👧 🇫🇷🇩🇪", "cat 🐈 🐈 👍🏽 👨\u200d👩\u200d👧 🇫🇷 🇩🇪"),
        (" ... \ufffd", ""),
    ],
)
def test_words(caption, expected):
    assert words(caption) == expected.split()


@given(st.text(st.characters(max_codepoint=127)))
def test_the_quick_path_for_ascii_equals_the_general_one(caption):
    assert [*words(caption), "é"] == words(f"{caption} é")


@given(st.text())
def test_words_survive_being_joined_and_either_unicode_form(caption):
    found = words(caption)
    assert " ".join(found).split() == found
    assert words(" ".join(found)) == found
    assert words(unicodedata.normalize("NFD", caption)) == found


@given(st.text(max_size=3) | st.text(st.characters(codec="ascii"), max_size=3))
def test_a_caption_is_kept_exactly_if_it_has_words(caption):
    assert with_words({"v": [caption]}) == ({"v": [caption]} if words(caption) else {})
