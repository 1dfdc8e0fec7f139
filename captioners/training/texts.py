"""From captions as people wrote them to words, and the vocabulary that those call for."""

from collections.abc import Mapping, Sequence

from ...artifacts.errors import InputError
from ...parsing.tokens import words
from ...parsing.vocabulary import Vocabulary

Sentence = tuple[str, ...]
# A word's least count, by the least number of captions. With little text, a rare word may be all that
# tells one video from another.
_MIN_COUNTS = {3: 10_000, 2: 1_000}
_LEAST_COVERAGE = 0.9


def sentences_of(captions: Mapping[str, Sequence[str]], max_words: int) -> dict[str, list[Sentence]]:
    """Each video's captions as words. Those with none are left out, as are videos left with no caption."""
    found = {}
    for video_id, texts in captions.items():
        sentences = [sentence for text in texts if (sentence := tuple(words(text)))]
        if (longest := max(map(len, sentences), default=0)) > max_words:
            raise InputError(
                f'a caption of "{video_id}" has {longest:,} words, and the limit is {max_words:,}. '
                "Shorten it, or raise max_caption_words in the [train] section of --config."
            )
        if sentences:
            found[video_id] = sentences
    return found


def choose_vocabulary(sentences: Sequence[Sentence], min_count: int | None) -> Vocabulary:
    """Without `min_count`, the more text there is, the more often a word must occur."""
    if min_count is not None:
        vocabulary = Vocabulary.build(sentences, min_count)
        if not vocabulary.words:
            raise InputError(
                f"no word occurs {min_count} times in training. Lower min_word_count in [train]."
            )
        return vocabulary
    for count, least_captions in _MIN_COUNTS.items():
        if len(sentences) >= least_captions:
            vocabulary = Vocabulary.build(sentences, count)
            if vocabulary.coverage(sentences) >= _LEAST_COVERAGE:
                return vocabulary
    return Vocabulary.build(sentences)
