"""The page of `vidcap-eval --report`: each system's scores, and its caption of every clip."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from ...artifacts.errors import VideoError
from ...artifacts.stages import Source
from ...extractors.video.decode import pick_frames
from ...extractors.video.settings import DecodeSettings, middles
from ...parsing.wording import counted, some
from ..console import progress, warn
from ..pages.markup import save_page, section, tag
from ..pages.stills import thumbnail
from ..workers.resources import usable_cores
from .results import Comparison, comparison_grids

_THUMBNAIL_PIXELS, _REFERENCES, _MOST_THREADS = 160, 2, 8


def write_comparison(path: Path, comparison: Comparison, sources: Mapping[str, Source]) -> None:
    """`sources` go by the references' ids."""
    here, first = Path(__file__), next(iter(comparison.systems.values()))
    title = f"{counted(len(comparison.systems), 'system')} on {counted(len(first.videos), 'clip')}"
    notes = [f"{name}: {text}" for name, each in comparison.systems.items() for text in each.notes]
    body = [
        tag(
            "style",
            *((here.parent / name).read_text("utf-8") for name in ("../pages/report.css", "page.css")),
        ),
        tag("header", tag("h1", title), tag("p.note", f"Scores are × 100. Signature: {first.signature}")),
        *(section(heading, "", _grid(grid)) for heading, grid in comparison_grids(comparison).items()),
        *(tag("p.warning", text) for text in notes),
        section(
            "Clips",
            "Each caption has its CIDEr-D. A heading sorts by its column.",
            *_clips(comparison, _pictures(sources)),
        ),
    ]
    save_page(path, title, body, here.with_suffix(".js").read_text("utf-8"))


def _grid(grid: Sequence[Sequence[str]]) -> Element:
    rows = (
        tag("tr", tag("th", tag("bdi", label)), *(tag("td" if place else "th", cell) for cell in cells))
        for place, (label, *cells) in enumerate(grid)
    )
    return tag("div.scroll", tag("table.figures", *rows))


def _pictures(sources: Mapping[str, Source]) -> dict[str, str]:
    """Each video's middle frame."""

    def picture(source: Source) -> str | None:
        try:
            shrink = partial(thumbnail, side=_THUMBNAIL_PIXELS)
            return next(iter(pick_frames(source, DecodeSettings(), partial(middles, 1), shrink)[0].values()))
        except (VideoError, OSError):
            return None

    pictures, pool = {}, ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
    try:
        with progress("Pictures", len(sources), "videos") as advance:
            for id_, found in zip(sources, pool.map(picture, sources.values()), strict=True):
                pictures |= {id_: found} if found else {}
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    if failed := [id_ for id_ in sources if id_ not in pictures]:
        warn(f"No picture of {counted(len(failed), 'video')} that cannot be decoded: {some(failed)}.")
    return pictures


def _clips(comparison: Comparison, pictures: Mapping[str, str]) -> list[Element]:
    systems = list(comparison.systems.values())
    own_ids = [{video: id_ for id_, video in each.reference_ids.items()} for each in systems]
    rows = []
    for video, name in own_ids[0].items():
        ciders = [100 * each.videos[ids[video]]["CIDEr"] for each, ids in zip(systems, own_ids, strict=True)]
        image = (
            [tag("img", src=pictures[video], alt="The middle frame", loading="lazy")]
            if video in pictures
            else []
        )
        texts = [tag("p", tag("bdi", text)) for text in systems[0].references[name]]
        if more := texts[_REFERENCES:]:
            texts[_REFERENCES:] = [tag("details", tag("summary", f"{len(more):,} more"), *more)]
        cells = [tag("td", *image, tag("p", tag("bdi", name))), tag("td.references", *texts)]
        for each, ids, cider in zip(systems, own_ids, ciders, strict=True):
            gap = [tag("span.gap", f" ({cider - ciders[0]:+.1f})")] if each is not systems[0] else []
            caption = tag("p", tag("bdi", each.predictions[ids[video]]))
            cells.append(tag("td", caption, tag("p.score", f"{cider:.1f}", *gap), data_score=cider))
        rows.append(tag("tr", *cells))

    def heading(column: int, *names: str) -> Element:
        return tag(
            "th",
            *(
                tag("button", tag("bdi", name), data_column=column, data_gap=at)
                for at, name in enumerate(names)
            ),
        )

    first, *others = comparison.systems
    headings = [heading(0, "Clip"), tag("th", "References"), heading(2, first)]
    headings += [heading(column, name, "difference") for column, name in enumerate(others, 3)]
    places = ["Everywhere", "Clip", "References", *comparison.systems]
    controls = tag(
        "p.controls",
        tag("input", id="text", type="search", placeholder="Filter by text", aria_label="Filter by text"),
        tag("select", *(tag("option", each) for each in places), id="place", aria_label="Where to look"),
        tag("output", id="count"),
    )
    table = tag(
        "table",
        tag("thead", tag("tr", *headings)),
        tag("tbody", *rows),
        id="clips",
        style=f"--systems:{len(systems)}",
    )
    return [controls, tag("div.scroll", table), tag("button", "Show more", id="more", hidden="")]
