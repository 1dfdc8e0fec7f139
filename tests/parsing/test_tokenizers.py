import json

import pytest

from support.tokens import FIRST_WORD, UNKNOWN
from vidcap.artifacts import InputError
from vidcap.parsing.tokenizers import WordTokenizer
from vidcap.parsing.tokens import with_words

CAPTIONS = ["The dog runs.", "the cat runs", "the dog"]


def test_words_to_ids_and_back():
    tokenizer = WordTokenizer.fit(CAPTIONS, 2)
    assert tokenizer.words == WordTokenizer.fit(CAPTIONS[::-1], 2).words == ("the", "dog", "runs")
    assert tokenizer.encode("the cat <end>") == [FIRST_WORD, UNKNOWN, UNKNOWN]
    assert tokenizer.decode(tokenizer.encode(CAPTIONS[0])) == "the dog runs"
    assert tokenizer.coverage(map(tokenizer.encode, CAPTIONS)) == 7 / 8
    assert (tokenizer.count(), len(tokenizer)) == (3, 7)
    assert WordTokenizer.from_json(json.loads(json.dumps(tokenizer.to_json()))).words == tokenizer.words


def test_new_words_follow_the_old():
    extended = WordTokenizer.fit(CAPTIONS, 2).extended(["a dog", "a cow"], None)
    assert extended.words == ("the", "dog", "runs", "a", "cow")


def test_captions_without_words_are_left_out():
    assert with_words({"a": ["A dog.", "?!"], "b": ["..."]}) == {"a": ["A dog."]}


@pytest.mark.parametrize(("captions", "kept"), [(100, 4), (2_000, 3), (20_000, 2)])
def test_more_text_asks_more_of_a_word(captions, kept):
    texts = ["common"] * captions + ["thrice"] * 3 + ["twice"] * 2 + ["once"]
    assert WordTokenizer.fit(texts, None).words == ("common", "thrice", "twice", "once")[:kept]


def test_text_of_rare_words_keeps_them():
    texts = [f"a {number}" for number in range(2_000)]
    assert WordTokenizer.fit(texts, None).count() == 2_001
    assert WordTokenizer.fit(texts, 2).words == ("a",)
    with pytest.raises(InputError, match="min_word_count"):
        WordTokenizer.fit(texts, 2_001)
