"""SRT and WebVTT. The file's name says whose they are, and each cue is a timed sentence."""

import html
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..text import error_at
from .columns import CaptionOptions
from .contents import Contents
from .times import spans_of

LOOKS_LIKE_SUBTITLES = re.compile(r"\s*(?:WEBVTT|\d+ *\n[\d:,.]+ *--> )")
_TIMING = re.compile(r"([\d:,.]+)\s*-->\s*([\d:,.]+)")
_MARKUP = re.compile(r"</?(?:[biucv]|font|lang|ruby|rt|\d[\d:.]*)\b[^<>]{0,200}>|\{\\[^{}]{0,200}\}")
_LANGUAGE = re.compile(r"(?<=.)\.[a-z]{2}(?:[-_][A-Za-z]{2,4})?$")


@dataclass
class Subtitles:
    text: str
    path: Path
    options: CaptionOptions
    used_options: set[str] = field(default_factory=set)


def read_subtitles(file: Subtitles) -> Contents:
    found, id_, line = Contents(file.path), _LANGUAGE.sub("", file.path.stem), 1
    found.has_times = True
    for block in re.split(r"(?<=\n\n)", re.sub(r"(?m)^[ \t]+$", "", file.text)):
        lines = block.strip().split("\n")
        timings = [at for at, text in enumerate(lines) if "-->" in text]
        if timings:
            timing = _TIMING.match(lines[timings[0]].strip())
            try:
                if timing is None or len(timings) > 1:
                    raise ValueError("a cue needs one line of times, and a blank line after its text.")
                (span,) = spans_of([each.replace(",", ".") for each in timing.groups()], 1)
            except ValueError as error:
                raise error_at(file.path, line + timings[-1], str(error)) from None
            text = html.unescape(_MARKUP.sub("", " ".join(lines[timings[0] + 1 :])))
            found.add(id_, text, span if file.options.timed else None)
        elif lines[0] and not lines[0].startswith(("WEBVTT", "NOTE", "STYLE", "REGION")):
            found.skipped["with no times"].append(line)
        line += block.count("\n")
    return found
