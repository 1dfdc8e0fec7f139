"""Users' text files, in whichever encoding their editor or spreadsheet chose."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from ..artifacts.archives import open_file
from ..artifacts.errors import InputError

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_NOT_TEXT = {
    b"\x1f\x8b": "it is compressed with gzip. Unpack it first",
    b"PK\x03\x04": "it is a zip archive or an office document",
    b"\xd0\xcf\x11\xe0": "it is an old or password-protected office document. Save it as .xlsx or CSV",
    b"%PDF-": "it is a PDF",
    b"{\\rtf": "it is rich text. Save it as plain text",
    b"version https://git-lfs": "it is a Git LFS pointer. Fetch the real file with `git lfs pull`",
    **{bytes([0x80, n]): "it is a pickle, which could run code. Save it as JSON" for n in range(2, 6)},
}
# Western words have an accent here and there. Other alphabets, and UTF-8's letters, give runs of such bytes.
_NOT_WESTERN = rb"[\x80-\xff]{4,}", rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]"
_ACCENTED = re.compile(r"(?<![A-Za-z])[A-Za-z]*+[^\0-\x7f][\w’]{0,11}")


def error_at(path: Path, line: int | None, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")


def read_bytes(path: Path) -> bytes:
    try:
        with open_file(path) as file:
            return file.read()
    except OSError as error:
        raise error_at(path, None, f"cannot be read ({error.strerror})") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text, with "\\n" for each line's end. A file not in Unicode is in `encoding`, or Windows-1252."""
    return decode(read_bytes(path), path, encoding)[0]


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str | None]:
    """The text, and a note for the user if its encoding had to be assumed."""
    try:
        b"\xff".decode("utf-8" if encoding is None else encoding, "replace")
    except (LookupError, ValueError):
        raise InputError(f'--encoding: "{encoding}" is not a text encoding, such as cp1251 or gbk.') from None
    for start, cause in _NOT_TEXT.items():
        if data.startswith(start):
            raise error_at(path, None, f"not a text file: {cause}.")
    used, note = _encoding_of(data, encoding), None
    try:
        text = data.decode(used)
    except UnicodeDecodeError as error:
        if b"\0" in data:
            raise error_at(path, None, "not a text file, or damaged UTF-16: it holds NUL bytes.") from None
        cause = f"byte 0x{data[error.start]:02X} is not {used}. Save the whole file as UTF-8 or, for captions"
        line = data.count(b"\n", 0, error.start) + 1
        raise error_at(path, line, f"{cause} and lists, name its encoding with --encoding.") from None
    if used == "Windows-1252" and not encoding and (word := _ACCENTED.search(text)):
        note = f'{path}: not UTF-8, so read as Windows-1252, which gives "{word[0]}".'
    if (nul := text.find("\0")) >= 0:
        raise error_at(path, text.count("\n", 0, nul) + 1, "not a text file: it holds a NUL byte.")
    if "\r" in text:  # Python's csv module, misused on Windows, ends lines with "\r\r\n"
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with `cat` keep their marks, and DOS programs end a file with Ctrl-Z.
    return text.replace("\ufeff", "").removesuffix("\x1a"), note


def split_lines(text: str) -> Iterator[str]:
    """The lines, with their ends, a block at a time: looking at a large file's top costs little."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + 100_000) + 1 or len(text)
        yield from io.StringIO(text[start:end])
        start = end


def _encoding_of(data: bytes, named: str | None) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return "UTF-8"
    # No threshold of mess tells odd but valid text from Windows-1251 or damaged UTF-8, so it is off.
    for match in from_bytes(data, cp_isolation=_WIDE, threshold=math.inf, preemptive_behaviour=False):
        top = str(match)[:1000]  # nearly any bytes decode as UTF-16, but hardly ever to Latin letters
        if match.bom or ("\0" not in top and 4 * len(top.encode("latin-1", "ignore")) > len(top)):
            return match.encoding
    foreign = sum(len(run) for pattern in _NOT_WESTERN for run in re.findall(pattern, data))
    western = 4 * foreign < len(data.translate(None, bytes(range(128))))
    if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):  # damaged Unicode
        return "UTF-8"
    return named or ("Windows-1252" if western else "UTF-8")
