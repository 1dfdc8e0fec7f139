import pytest

from vidcap.artifacts import InputError
from vidcap.captioners.training.texts import choose_vocabulary, sentences_of


def test_captions_without_words_are_left_out():
    assert sentences_of({"a": ["A dog.", "?!"], "b": ["..."]}, 5) == {"a": [("a", "dog")]}


def test_a_long_caption_is_refused_with_the_limit_and_its_setting():
    assert sentences_of({"a": ["w " * 5]}, 5)
    with pytest.raises(InputError, match=r'"a" has 6 words, and the limit is 5.*max_caption_words'):
        sentences_of({"a": ["w " * 6]}, 5)


@pytest.mark.parametrize(("captions", "kept"), [(100, 4), (2_000, 3), (20_000, 2)])
def test_more_text_asks_more_of_a_word(captions, kept):
    sentences = [("common",)] * captions + [("thrice",)] * 3 + [("twice",)] * 2 + [("once",)]
    assert choose_vocabulary(sentences, None).words == ("common", "thrice", "twice", "once")[:kept]


def test_text_of_rare_words_keeps_them():
    sentences = [("a", str(number)) for number in range(2_000)]
    assert choose_vocabulary(sentences, None).coverage(sentences) == 1
    assert choose_vocabulary(sentences, 2).words == ("a",)
    with pytest.raises(InputError, match="min_word_count"):
        choose_vocabulary(sentences, 2_001)
