"""TDConvED's part of a page: attention over the frames, and the learned offsets."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ...captioners.traces import FrameTrace
from .markup import section, tag
from .stills import Stills

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_CHART_HEIGHT = 100


def temporal_sections(
    words: Sequence[str], trace: FrameTrace, frames: Sequence[int], stills: Stills
) -> list[Element]:
    """frames: the frame behind each of the model's rows, or -1 where that is unknown."""
    sections = []
    if trace.attention is not None:
        columns = (
            tag(
                "div.word",
                tag("bdi", word),
                stills.picture(frames[row]),
                tag("p", f"{stills.moment(frames[row]) or f'row {row}'}, {weights[row]:.0%}"),
            )
            for word, weights, row in zip(
                words, trace.attention, trace.attention.argmax(1).tolist(), strict=True
            )
        )
        sentence = tag("div.sentence", tag("div.words", *columns), style=f"--words:{len(words)}")
        sections.append(
            section(
                "Words",
                "Under each word is the frame that had most of its attention.",
                tag("div.scroll", sentence),
            )
        )
        note = (
            f"Each word's attention, in percent. Even attention would be {100 / len(frames):.1f} everywhere."
        )
        sections.append(
            section("Attention over the frames", note, _table(frames, stills, _heat(words, trace.attention)))
        )
    if trace.offsets is not None:
        note = "How far, in rows, each tap of the encoder moves from where a plain convolution would read."
        taps = [f"tap {tap - trace.offsets.shape[2] // 2:+d}" for tap in range(trace.offsets.shape[2])]
        charts = [_chart(number, block, taps) for number, block in enumerate(trace.offsets, 1)]
        legend = (
            tag("span.cluster", tag("i.swatch", style=f"background:{_colour(at)}"), f"{tap} ")
            for at, tap in enumerate(taps)
        )
        sections.append(
            section("Learned offsets", note, tag("p.legend", *legend), _table(frames, stills, charts))
        )
    return sections


def _table(frames: Sequence[int], stills: Stills, rows: Sequence[Element]) -> Element:
    heads = (
        tag("th", stills.picture(frame), stills.moment(frame) or str(row), scope="col")
        for row, frame in enumerate(frames)
    )
    head = tag("thead", tag("tr", tag("th", "time" if stills.seconds else "row"), *heads))
    return tag("div.scroll", tag("table.timeline", head, tag("tbody", *rows), style=f"--rows:{len(frames)}"))


def _heat(words: Sequence[str], attention: NDArray[np.float32]) -> list[Element]:
    # Were the greatest weight always fully dark, even attention would look like great attention everywhere.
    full = max(float(attention.max(initial=0)), min(1.0, 3 / attention.shape[1]))
    return [
        tag(
            "tr",
            tag("th", tag("bdi", word), scope="row"),
            *(tag("td.heat", f"{100 * each:.0f}", style=f"--share:{each / full:.2f}") for each in weights),
        )
        for word, weights in zip(words, attention.tolist(), strict=True)
    ]


def _chart(number: int, offsets: NDArray[np.float32], taps: Sequence[str]) -> Element:
    """offsets: (rows, taps)."""
    reach = max(float(np.abs(offsets).max()), 0.01)
    heights = _CHART_HEIGHT / 2 * (1 - 0.9 * offsets / reach)
    shapes = [tag("path.axis", d=f"M0 {_CHART_HEIGHT / 2}H{len(offsets)}")]
    for tap, name in enumerate(taps):
        points = [f"{row + 0.5} {height:.1f}" for row, height in enumerate(heights[:, tap].tolist())]
        dots = (
            tag("path.dot", tag("title", f"row {row}, {name}: {offsets[row, tap]:+.3f}"), d=f"M{point}h0")
            for row, point in enumerate(points)
        )
        shapes.append(tag("g", tag("path", d="M" + "L".join(points)), *dots, stroke=_colour(tap)))
    chart = tag(
        "svg.chart", *shapes, viewBox=f"0 0 {len(offsets)} {_CHART_HEIGHT}", preserveAspectRatio="none"
    )
    scale = tag(
        "div.scale",
        tag("small", f"+{reach:.2f}"),
        tag("span", f"block {number}"),
        tag("small", f"−{reach:.2f}"),
    )
    return tag("tr", tag("th", scale, scope="row"), tag("td", chart, colspan=len(offsets)))


def _colour(tap: int) -> str:
    return _COLOURS[tap % len(_COLOURS)]
