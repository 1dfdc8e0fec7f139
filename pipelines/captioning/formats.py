"""Captions as the bytes of a table or of subtitles. In each, a caption stays text."""

import html
import io
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..evaluation.score_tables import delimited
from .journal import Progress
from .results import Shot

# SubRip has no escapes. An invisible word joiner keeps these from being read as a tag, a code or a time.
_SUBRIP_MARKUP = re.compile(r"[<{\\]|-(?=>)|&(?=[#\w]+;)")


def _rounded(number: float | None, digits: int) -> float | None:
    return round(number, digits) if number is not None and math.isfinite(number) else None


def _unicode(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # a path may hold bytes that are no text


def columns(shot: Shot, n_best: int = 1) -> dict[str, Any]:
    row: dict[str, Any] = {
        name: _rounded(getattr(shot, name), 3) for name in ("start_seconds", "end_seconds")
    }
    row |= {"caption": _unicode(shot.text), "score": _rounded(shot.score, 4), "status": shot.status}
    others = [
        {"caption": _unicode(each.text), "score": _rounded(each.score, 4)} for each in shot.alternatives
    ]
    return row | {"alternatives": others} if n_best > 1 else row


def _rows(videos: Sequence[Progress], n_best: int) -> Iterator[dict[str, Any]]:
    for video in videos:
        names = {"id": _unicode(video.id), "path": video.source and _unicode(video.source.path)}
        yield from (names | columns(shot, n_best) for shot in video.rows)


def _json_lines(videos: Sequence[Progress], n_best: int) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in _rows(videos, n_best)).encode()


def _csv(videos: Sequence[Progress], n_best: int) -> bytes:
    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value

    header = ["id", "path", *columns(Shot(None, None, ""), n_best)]
    return delimited([[*header], *(list(map(cell, row.values())) for row in _rows(videos, n_best))], ",")


def _parquet(videos: Sequence[Progress], n_best: int) -> bytes:
    import pyarrow as arrow
    from pyarrow import parquet

    text, number = arrow.string(), arrow.float64()
    kinds = {"id": text, "path": text, "start_seconds": number, "end_seconds": number}
    kinds |= {"caption": text, "score": number, "status": text}
    if n_best > 1:
        kinds["alternatives"] = arrow.list_(arrow.struct({"caption": text, "score": number}))
    parquet.write_table(
        arrow.Table.from_pylist(list(_rows(videos, n_best)), arrow.schema(kinds)), data := io.BytesIO()
    )
    return data.getvalue()


def _cues(videos: Sequence[Progress], point: str, escape: Callable[[str], str]) -> Iterator[str]:
    def clock(seconds: float) -> str:
        whole, thousandths = divmod(round(1000 * seconds), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{thousandths:03}"

    for shot in (shot for video in videos for shot in video.shots):
        text = " ".join(re.sub("[\0-\x1f]", " ", _unicode(shot.text)).split())
        if text and shot.start_seconds is not None and shot.end_seconds is not None:
            yield f"{clock(shot.start_seconds)} --> {clock(shot.end_seconds)}\n{escape(text)}\n\n"


def _subrip(videos: Sequence[Progress], _: int) -> bytes:
    cues = _cues(videos, ",", lambda text: _SUBRIP_MARKUP.sub("\\g<0>\u2060", text))
    return "".join(f"{number}\n{cue}" for number, cue in enumerate(cues, 1)).encode()


def _webvtt(videos: Sequence[Progress], _: int) -> bytes:
    return "".join(["WEBVTT\n\n", *_cues(videos, ".", lambda text: html.escape(text, quote=False))]).encode()


TABLES = {".jsonl": _json_lines, ".csv": _csv, ".parquet": _parquet}
SUBTITLES = {".srt": _subrip, ".vtt": _webvtt}
