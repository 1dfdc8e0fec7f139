"""Bytes become the text that was saved, or are refused."""

import json
import random
from pathlib import Path

import pytest

from vidcap.artifacts import InputError
from vidcap.parsing.captions import read_captions
from vidcap.parsing.formats.columns import CaptionOptions
from vidcap.parsing.tables import read_rows
from vidcap.parsing.text import decode, read_text

PATH = Path("captions")
WESTERN = ["a café", "It’s a dog", "Größe ändern", "¿Qué hace el niño?", "a criança não põe", "20°C ± ½", "É"]
FOREIGN = {"cp1251": "собака бежит", "gbk": "一个男人在切洋葱", "shift_jis": "男の人が玉ねぎを切っている"}
ODD = ["a dog 🐕🎉", "x\x1b[0m\x07 ~~~|||", "cafÃ©", *FOREIGN.values()]


def documents(captions):
    """Short and long, with the captions everywhere or only once."""
    rng = random.Random(0)
    for _ in range(40):
        own = rng.choice(captions)
        lines = [rng.choice([own, "a man slices an onion"])] * rng.choice([1, 3, 2000])
        lines[rng.randrange(len(lines))] = own
        yield "".join(f"video{n}{rng.choice(', ')}{line}\n" for n, line in enumerate(lines))
        yield json.dumps({f"video{n}": [line] for n, line in enumerate(lines)}, ensure_ascii=False)


@pytest.mark.parametrize("form", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("named", [None, "cp1251"])
def test_unicode_is_read_whatever_encoding_is_named(form, mark, named):
    for text in documents(WESTERN + ODD):
        assert decode((mark + text).encode(form), PATH, named) == (text, None)


def test_western_text_is_read_with_a_note():
    for text in documents(WESTERN):
        found, note = decode(text.encode("cp1252"), PATH)
        assert (found, "read as Windows-1252" in note) == (text, True)


@pytest.mark.parametrize("encoding", FOREIGN)
def test_other_alphabets_are_refused_until_named(encoding):
    for text in documents([FOREIGN[encoding]]):
        with pytest.raises(InputError, match=r"captions, line \d+: .* as UTF-8 or.* --encoding"):
            decode(text.encode(encoding), PATH)
        assert decode(text.encode(encoding), PATH, encoding) == (text, None)


def test_damaged_unicode_is_refused():
    for text in documents(WESTERN):
        mixed = text.encode() + "é".encode("cp1252")
        for data in (text.encode("utf-16")[:-1], text.encode() + b"\0", b"\xef\xbb\xbf" + mixed):
            for named in (None, "cp1251"):
                with pytest.raises(InputError):
                    decode(data, PATH, named)
        with pytest.raises(InputError, match="byte 0xE9 is not UTF-8"):
            decode("é ".encode() + mixed, PATH)


def test_one_command_reads_a_named_encoding_beside_utf8(tmp_path):
    russian, french = tmp_path / "ru.csv", tmp_path / "fr.csv"
    russian.write_text("id,caption\na,собака бежит\n", "cp1251")
    french.write_text("id,caption\nb,un café\n", "utf-8")
    found = read_captions([russian, french], CaptionOptions(encoding="cp1251"))
    assert found.captions == {"a": ["собака бежит"], "b": ["un café"]}
    assert read_rows(russian, "cp1251")[1] == (2, ["a", "собака бежит"])
    assert "собака" in read_text(russian, "cp1251")


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "idna", "undefined", ""])
def test_a_name_that_is_no_text_encoding_is_refused(name):
    with pytest.raises(InputError, match=f'"{name}" is not a text encoding'):
        decode(b"plain", PATH, name)
