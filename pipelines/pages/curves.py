"""A line chart over epochs."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from xml.etree.ElementTree import Element

from .markup import tag

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31", "#7f7f7f")
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 360, 200, 48, 348, 10, 170
_MOST_DOTS = 60

Series = Mapping[str, Sequence[float | None]]  # by name, a value for each epoch


def _ticks(low: float, high: float, least_step: float = 0.0) -> list[float]:
    """A few round numbers that span both."""
    rough = max((high - low) / 4, abs(high) * 1e-3, least_step, 1e-3)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return [step * each for each in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def curves(charts: Mapping[str, Series], kept: int) -> list[Element]:
    """A chart for each title that has something to draw. `kept` is the epoch to mark.

    A series' name has one colour in all of them.
    """
    names = dict.fromkeys(name for series in charts.values() for name in series)
    colours = dict(zip(names, cycle(_COLOURS)))
    drawn = (_curve(title, series, kept, colours) for title, series in charts.items())
    return [each for each in drawn if each is not None]


def _curve(title: str, series: Series, kept: int, colours: Mapping[str, str]) -> Element | None:
    drawn = {
        name: points
        for name, values in series.items()
        if (points := [(at, y) for at, y in enumerate(values, 1) if y is not None and math.isfinite(y)])
    }
    if not drawn:
        return None
    values, epochs = [y for each in drawn.values() for _, y in each], max(map(len, series.values()))
    levels = _ticks(min(values), max(values))

    def across(epoch: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * ((epoch - 1) / (epochs - 1) if epochs > 1 else 0.5)

    def down(value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (value - levels[0]) / (levels[-1] - levels[0])

    parts = [tag("line.kept", x1=across(kept), x2=across(kept), y1=_TOP, y2=_BOTTOM)] if kept else []
    for level in levels:
        parts.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=down(level), y2=down(level)))
        parts.append(tag("text", f"{level:g}", x=_LEFT - 6, y=down(level) + 4, text_anchor="end"))
    for epoch in sorted({1.0, *(each for each in _ticks(1, epochs, 1) if 1 <= each <= epochs)}):
        parts.append(tag("text", f"{epoch:g}", x=across(epoch), y=_BOTTOM + 16, text_anchor="middle"))
    legend = []
    for name, points in drawn.items():
        colour = colours[name]
        path = " ".join(f"{across(at):.1f},{down(y):.1f}" for at, y in points)
        parts.append(tag("polyline", points=path, stroke=colour))
        for at, y in points if len(points) <= _MOST_DOTS else ():
            hint = tag("title", f"{name}, epoch {at}: {y:.4g}")
            parts.append(tag("circle", hint, cx=across(at), cy=down(y), r=3, fill=colour))
        legend.append(tag("span.cluster", tag("span.swatch", style=f"background:{colour}"), name))
    chart = tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("figure.curve", tag("figcaption", title), tag("p.legend", *legend), chart)
