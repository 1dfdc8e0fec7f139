"""The words that captioners read and write. Metrics have their own, the COCO toolkit's."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache

_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z0-9]+)*")
# Curly quotes, and what keyboards give in their place. Soft hyphens and direction marks are invisible.
_SPELLINGS = str.maketrans(
    dict.fromkeys("’‘ʼ＇´`′", "'")
    | dict.fromkeys("\u00ad\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff")
    | dict.fromkeys("\u2066\u2067\u2068\u2069")
)
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han, which are written without spaces.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
_CHARACTER, _CLAUSE = re.compile(f"([{_UNSPACED}])"), re.compile(f"[{_UNSPACED}]{{5}}")
_SPACE_BETWEEN = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")
_WIDE_PUNCTUATION = re.compile("[\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff20]")
JOINER = re.compile("[-./,:&]")  # the metrics may keep these inside a token, and `words` never does
NO_SPACES = (
    "the captions have no spaces, so a whole clause counts as one word. To cut them by character, set "
    "by_character = true in [train], or give vidcap-eval --by-character."
)
# Over the letters of `_kind`: a word, a flag, or a symbol with its modifiers and joined parts.
_WORD_BY_KIND = re.compile(r"w[wm]*(?:(?:'w|j[wm])[wm]*)*|ff?|s[mt]*(?:js[mt]*)*")


@cache
def _kind(character: str) -> str:
    """One letter for a character's part in a word, as `re` knows no Unicode categories."""
    if character == "'":
        return "'"
    if character in "\u200c\u200d":  # joiners, inside Persian words and family emoji
        return "j"
    if "\U0001f1e6" <= character <= "\U0001f1ff":  # half a flag
        return "f"
    if "\U0001f3fb" <= character <= "\U0001f3ff" or "\U000e0020" <= character <= "\U000e007f":
        return "t"  # a skin tone, or a tag of a region's flag
    if character == "\ufffd":  # left by a failed decoding, and no emoji
        return " "
    category = unicodedata.category(character)
    if category == "So" or "\U0001f300" <= character <= "\U0001faff":  # even if newer than Python
        return "s"
    return {"L": "w", "N": "w", "M": "m"}.get(category[0], " ")


def words(caption: str) -> list[str]:
    """Lower-case a caption and split it at spaces and punctuation, but for apostrophes inside a word.

    Letters, digits and marks of every script make words, and each emoji is a word. Text without
    spaces, such as Chinese, is not segmented: see `spaced`.
    """
    if caption.isascii():
        return _ASCII_WORD.findall(caption.lower().replace("`", "'"))
    text = unicodedata.normalize("NFC", caption.translate(_SPELLINGS).lower())
    return [text[match.start() : match.end()] for match in _WORD_BY_KIND.finditer("".join(map(_kind, text)))]


def spaced(caption: str) -> str:
    """With spaces around each character of a script that has none, and without that script's punctuation."""
    return " ".join(_CHARACTER.sub(r" \1 ", _WIDE_PUNCTUATION.sub(" ", caption)).split())


def unspaced(caption: str) -> str:
    return _SPACE_BETWEEN.sub("", caption)


def lacks_spaces(captions: Sequence[str]) -> bool:
    """Whether over a fifth of them hold clauses that would each be one word."""
    return 5 * sum(not each.isascii() and bool(_CLAUSE.search(each)) for each in captions) > len(captions)


def _has_word(caption: str) -> bool:
    return bool(_ASCII_WORD.search(caption.lower()) if caption.isascii() else words(caption))


def with_words(captions: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """By video, the captions that have a word. A video that is left with none is left out."""
    kept = {video_id: list(filter(_has_word, texts)) for video_id, texts in captions.items()}
    return {video_id: texts for video_id, texts in kept.items() if texts}
