"""The COCO toolkit's tokens: Penn Treebank's, in lower case, less most punctuation. No Java is needed."""

import re
from collections.abc import Sequence

from .ptb_characters import shape
from .ptb_rules import ABBREVIATIONS, JOINED_WORDS, RULES

# The toolkit means to drop brackets too, but looks for "-LRB-" in text that it has lower-cased.
_DROPPED = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";", ""])
_LINE_BREAKS = re.compile("[\n\r\x0b\x0c\x85\u2028\u2029]")
_SPACES = re.compile("[ \t\xa0\u2000-\u200a\u3000]+")
_PLAIN_WORD = re.compile(r"([A-Za-z]+)(?:,?[ \n]+|(\.)(?= [A-Za-z]|\n))")
_NOT_PLAIN = re.compile("|".join(JOINED_WORDS))
_CONTEXT = 40  # how much of the next caption can matter


def tokenize(captions: Sequence[str]) -> list[list[str]]:
    """Each caption's tokens.

    The toolkit reads all captions as one text, so the next one can decide whether the full stop
    after a last "B" or "no" belongs to it. The same holds here.
    """
    tokens = []
    for index, caption in enumerate(captions):
        text = caption.lower()
        words = text.removesuffix(".").split()
        if (
            caption.isascii()
            and "".join(words).isalpha()
            and (text[-1] != "." or (len(words[-1]) > 1 and words[-1] not in ABBREVIATIONS))
            and not _NOT_PLAIN.search(text)
        ):
            tokens.append(words)  # nine captions in ten
        else:
            following = captions[index + 1][:_CONTEXT] if index + 1 < len(captions) else ""
            tokens.append(lex(caption, following))
    return tokens


def lex(caption: str, following: str = "", *, shortcuts: bool = True) -> list[str]:
    text = f"{_LINE_BREAKS.sub(' ', caption)}\n{_LINE_BREAKS.sub(' ', following)}\n"
    shapes = text if text.isascii() else "".join(map(shape, text))
    tokens, start = [], 0
    while start < len(caption):
        if shortcuts and (plain := _PLAIN_WORD.match(shapes, start)):
            word = plain[1].lower()
            if word not in JOINED_WORDS and not (plain[2] and (len(word) == 1 or word in ABBREVIATIONS)):
                tokens.append(word)
                start = plain.end()
                continue
        if shapes[start] == " " and (spaces := _SPACES.match(shapes, start)):
            start = spaces.end()
            continue
        best, spell = None, str
        for rule in RULES:
            if (match := rule.pattern.match(shapes, start)) and (best is None or match.end() > best.end()):
                best, spell = match, rule.spell
        if best is None:  # such as an emoji
            start += 1
            continue
        if (token := spell(text[start : best.end(1)]).lower()) not in _DROPPED:
            tokens.append(token)
        start = best.end(1)
    if tokens:
        tokens[-1] = tokens[-1].rstrip()  # an address can end in a no-break space
    return tokens
