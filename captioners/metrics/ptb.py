"""The COCO toolkit's tokens."""

import re


def tokenize(caption: str) -> list[str]:
    return re.findall(r"\w+(?=n't)|n't|'\w+|\w+(?:-\w+)*", caption.lower())
