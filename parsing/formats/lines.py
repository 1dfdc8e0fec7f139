"""Lines of `id caption`, and lists of ids."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ...artifacts.errors import InputError
from ..ids import without_extension
from ..text import error_at, split_lines
from ..wording import quoted
from .columns import CaptionOptions, find_columns, is_column_name
from .contents import Contents

_SAMPLE_LINES = 200
_FIRST_WORDS = frozenset("a an the two three some someone there man woman people".split())  # noqa: SIM905
_TIMES = re.compile(
    r"(\d{1,9}(?:\.\d+)?) (\d{1,9}(?:\.\d+)?)##"
)  # Charades-STA puts them before each sentence
_SPACED_HEADER = re.compile(r"(?:(?:\w*(?:id|caption|sentence|split|start|end)|video)\b\s*)+", re.IGNORECASE)
_QUOTED_ID = re.compile(r'"([^"]+)"\s*(.*)')


@dataclass
class Lines:
    text: str
    path: Path
    options: CaptionOptions
    ids_only: bool
    used_options: set[str] = field(default_factory=set)

    def numbered(self) -> Iterator[tuple[int, str]]:
        """The stripped lines, less blank ones and comments."""
        for number, line in enumerate(split_lines(self.text), 1):
            if (line := line.strip()) and line[0] != "#":
                yield number, line

    def error(self, line: int, cause: str) -> InputError:
        return error_at(self.path, line, cause)

    def body(self, found: Contents) -> tuple[list[str], Iterator[tuple[int, str]]]:
        """A sample of the lines below any title and header, and all of those lines."""
        top = list(islice(self.numbered(), _SAMPLE_LINES))
        start = 0
        for index, (_, line) in enumerate(top[:10]):
            names = line.split()
            columns = find_columns(names, self.options)
            whole = columns.id is not None and columns.captions
            if whole and index == 0 and (columns.id or len(names) > 2) and _SPACED_HEADER.fullmatch(line):
                raise self.error(top[0][0], "spaces cannot separate these columns. Use tabs or commas.")
            if (whole and len(names) == 2) or is_column_name(line):
                self.used_options |= columns.options
                start = index + 1
                break
        else:
            # Otherwise a title is known by a first word with no digit, where every id has one.
            numbered = [bool(re.search(r"\d", line.split()[0])) for _, line in top]
            first = numbered.index(True) if True in numbered[:6] else 0
            if first and all(numbered[first:]) and _is_title(top[:first], top[first:]):
                found.skipped["taken for a title"] += [number for number, _ in top[:first]]
                start = first
        return [line for _, line in top[start:]], islice(self.numbered(), start, None)


def _is_title(lines: list[tuple[int, str]], below: list[tuple[int, str]]) -> bool:
    """Whether lines stand apart from those below: by a blank line, or as capitalised words unlike the ids."""
    words = [line.split()[0] for _, line in lines]
    if len(set(words)) < len(words):
        return False
    lengths = {len(line.split()[0]) for _, line in below}
    capitalised = all(
        word.istitle() or (word.isupper() and len(word) not in lengths | {1, 2}) for word in words
    )
    return below[0][0] > lines[-1][0] + 1 or (capitalised and len(below) > 2)


def read_id_list(lines: Lines) -> Contents | None:
    found = Contents(lines.path)
    sample, body = lines.body(found)
    spaced = [line.split() for line in sample if without_extension(line) == line and len(line.split()) > 1]
    if lines.ids_only:  # names may hold spaces; a caption follows an id that has a digit or recurs
        firsts = [words[0] for words in spaced if len(words) > 3]
        recur = len(set(firsts)) > 1 and 2 * len(set(firsts)) <= len(firsts)
        if 2 * len(firsts) > len(sample) and (recur or all(re.search(r"\d", word) for word in firsts)):
            return None
    elif spaced:
        return None
    found.is_list = True
    for _, line in body:
        if not lines.ids_only and without_extension(line) == line and len(line.split()) > 1:
            return None
        found.name(line.rstrip(",;").strip('"'))
    return found


def read_lines(lines: Lines) -> Contents:
    found = Contents(lines.path)
    sample, body = lines.body(found)
    if not sample:
        return found
    first_line = next((number for number, line in lines.numbered() if line == sample[0]), 1)
    words = [line.split() for line in sample]
    if 2 * sum(row[0].lower() in _FIRST_WORDS for row in words) > len(words) > 2:
        raise lines.error(
            first_line, f"each line must start with a video's id, but {quoted(sample[0])} does not."
        )
    numbers = [row[1] for row in words if len(row) > 2 and re.fullmatch(r"[\d.:]+", row[1])]
    if len(numbers) == len(words) > 5 and not _TIMES.search(sample[0]) and not lines.ids_only:
        cure = "Remove it, or separate the columns by tabs and name them in a header."
        raise lines.error(first_line, f"a number stands between every id and its caption. {cure}")
    for _, line in body:
        if line[0] == '"' and (match := _QUOTED_ID.fullmatch(line)):
            id_, caption = match.groups()
        else:
            id_, *rest = line.split(None, 1)
            caption = rest[0] if rest else ""
        span = None
        if "##" in caption and (times := _TIMES.match(caption)):
            caption, found.has_times = caption[times.end() :], True
            span = (float(times[1]), float(times[2])) if lines.options.timed else None
        found.add(id_.removesuffix(":") or id_, caption, span)
    plain = sum(id_.isalpha() and (id_.islower() or id_.istitle()) for id_ in found.captions)
    found.ids_are_words = 2 * plain > len(found.captions)
    return found
