"""Users' text files, in whichever encoding their editor or spreadsheet chose."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

from ..artifacts.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"\x1f\x8b": "it is compressed with gzip. Unpack it first",
    b"PK\x03\x04": "it is a zip archive or an office document",
    b"\xd0\xcf\x11\xe0": "it is an old or password-protected office document. Save it as .xlsx or CSV",
    b"%PDF-": "it is a PDF",
    b"{\\rtf": "it is rich text. Save it as plain text",
    b"version https://git-lfs": "it is a Git LFS pointer. Fetch the real file with `git lfs pull`",
    **{bytes([0x80, n]): "it is a pickle, which could run code. Save it as JSON" for n in range(2, 6)},
}
# Western words have an accent here and there. Other alphabets fill whole words with such bytes.
_OTHER_ALPHABET = re.compile(rb"[\x80-\xff]{4,}")
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def error_at(path: Path, line: int | None, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise error_at(path, None, f"cannot be read ({error.strerror})") from None


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with "\\n" for each line's end."""
    return decode(read_bytes(path), path)[0]


def decode(data: bytes, path: Path) -> tuple[str, str | None]:
    """The text, and a note for the user if its encoding had to be assumed."""
    for start, cause in _NOT_TEXT.items():
        if data.startswith(start):
            raise error_at(path, None, f"not a text file: {cause}.")
    marked = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    encoding, note = marked or _unmarked_encoding(data), None
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if marked or b"\0" in data or not _could_be_western(data):
            raise _undecodable(data, path, error.start, encoding) from None
        try:
            text = data.decode("cp1252")
        except UnicodeDecodeError as second:
            raise _undecodable(data, path, second.start, encoding) from None
        sample = text[max(error.start - 12, 0) : error.start + 12].split()
        word = next((word for word in sample if not word.isascii()), " ")
        note = f'{path}: not UTF-8, so read as Windows-1252, which gives "{word}".'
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


def _unmarked_encoding(data: bytes) -> str:
    even, odd = data[:2000:2].count(0), data[1:2000:2].count(0)
    if abs(even - odd) > min(len(data), 2000) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _could_be_western(data: bytes) -> bool:
    """Nearly any bytes decode as Windows-1252, also damaged UTF-8 and the code pages of other alphabets."""
    unlikely = sum(len(run) for pattern in (_OTHER_ALPHABET, _UTF8_LETTER) for run in pattern.findall(data))
    return 4 * unlikely < len(data.translate(None, bytes(range(128))))


def _undecodable(data: bytes, path: Path, offset: int, encoding: str) -> InputError:
    if encoding == "utf-8" and b"\0" in data:
        return error_at(path, None, "not a text file: it holds NUL bytes.")
    line = data[:offset].decode(encoding, "replace").count("\n") + 1
    cause = f"byte 0x{data[offset]:02X} is not {encoding.upper()}, and the file is not Windows-1252 either"
    return error_at(path, line, f"{cause}. Save the whole file as UTF-8.")
