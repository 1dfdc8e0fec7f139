"""Tar headers whose numbers make `tarfile` raise what it does not document."""

import tarfile

import pytest

from vidcap.artifacts.archives import members


def extended_header(records, size):
    header = tarfile.TarInfo("header")
    header.type, header.size = tarfile.XHDTYPE, size
    return header.tobuf(tarfile.GNU_FORMAT) + records.ljust(512, b"\0")


DAMAGED = {
    "a record past any index": extended_header(b"9" * 30 + b" mtime=1\n", 39),
    "a size past any index": extended_header(b"", 2**70),
    "a size past any memory": extended_header(b"", 2**60),
    "headers without end": extended_header(b"11 mtime=1\n", 11) * 2000,
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_an_absurd_header_is_refused_as_damage(tmp_path, damage):
    (archive := tmp_path / "a.tar").write_bytes(DAMAGED[damage])
    with pytest.raises(OSError, match="not a whole zip or uncompressed tar"):
        members(archive)
