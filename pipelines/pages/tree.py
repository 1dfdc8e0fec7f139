"""TSA-ED's part of a page: each word's candidate, the tree, and the merges."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from ...captioners.models.tsa_ed.merging import WHOLE_VIDEO
from ...captioners.traces import Arc, Region, TreeTrace
from .markup import section, tag
from .regions import RegionPainter
from .stills import Stills

_LEVEL_PIXELS = 24


def regions_of(trace: TreeTrace) -> list[Region]:
    return [*trace.attended, *(arc.region for arc in trace.arcs if arc.region)]


def tree_sections(
    words: Sequence[str], trace: TreeTrace, painter: RegionPainter, stills: Stills
) -> list[Element]:
    def card(region: Region, *heading: Element | str, **attributes: str) -> Element:
        frames = dict.fromkeys(painter.frames(region))
        figures = (stills.figure(frame, *painter.drawn(region, frame)) for frame in frames)
        return tag(
            "article",
            tag("h3", *heading),
            tag("p", painter.name(region)),
            tag("div.strip", *figures),
            **attributes,
        )

    note = "Under each word is the candidate that it attended, with its share of the attention."
    note += " Arrows run from head to child, numbered in the order of their merges." * bool(trace.arcs)
    sections = [section("Words", note, _figure(words, trace, painter, stills))]

    said: dict[Region, list[str]] = {}
    for word, region in zip(words, trace.attended, strict=True):
        if region.members != (WHOLE_VIDEO,):
            said.setdefault(region, []).append(word)
    if said:
        cards = (card(region, tag("bdi", " ".join(each))) for region, each in said.items())
        note = "Lines are a cluster's tracks up to the frame shown."
        sections.append(section("Attended clusters", note, tag("div.cards", *cards)))

    phrases, merges = {position: {position} for position in range(len(words))}, []
    for number, arc in enumerate(trace.arcs, 1):
        phrases[arc.head] |= phrases[arc.child]
        if arc.region:
            phrase = [
                tag("bdi.head" if position == arc.head else "bdi", f"{words[position]} ")
                for position in sorted(phrases[arc.head])
            ]
            merges.append(card(arc.region, tag("span.number", str(number)), *phrase, id=f"merge-{number}"))
    if merges:
        note = (
            "An arc replaces the candidates of its head, in bold, and of the head's children by one "
            "that is pooled from the dashed box. The whole video always stays a candidate."
        )
        sections.append(section("Merges", note, tag("div.cards", *merges)))
    return sections


def _figure(words: Sequence[str], trace: TreeTrace, painter: RegionPainter, stills: Stills) -> Element:
    columns = []
    for word, region, weight in zip(words, trace.attended, trace.weights, strict=True):
        frame = painter.frames(region)[1]
        columns.append(
            tag(
                "div.word.whole" if region.members == (WHOLE_VIDEO,) else "div.word",
                tag("bdi", word),
                stills.picture(frame, *painter.drawn(region, frame)),
                tag("p", painter.name(region), tag("br"), f"{weight:.0%}"),
                data_clusters=" ".join(str(row - 1) for row in region.members if row != WHOLE_VIDEO),
                data_box=" ".join(f"{side:.4f}" for side in region.box),
            )
        )
    tree = [_arcs(trace.arcs, len(words))] if trace.arcs else []
    return tag(
        "div.scroll", tag("div.sentence", *tree, tag("div.words", *columns), style=f"--words:{len(words)}")
    )


def _arcs(arcs: Sequence[Arc], count: int) -> Element:
    """An arc is made after all that lie under it, so each can go one level above those before it."""
    levels, drawn = [0] * count, []  # of the gap after each word
    for number, arc in enumerate(arcs, 1):
        first, last = sorted((arc.head, arc.child))
        level = max(levels[first:last]) + 1
        levels[first:last] = [level] * (last - first)
        # An arrow lands on the middle of its child, and leaves from beside the middle of its head.
        leftward = arc.child < arc.head
        left, right = (first + 0.5, last + 0.38) if leftward else (first + 0.62, last + 0.5)
        label = [tag("a.number", str(number), href=f"#merge-{number}")] if arc.region else []
        name = f"div.arc.{'left' if leftward else 'right'}" + ("" if arc.region else ".closing")
        style = f"left:{left / count:.3%};width:{(right - left) / count:.3%};height:{level * _LEVEL_PIXELS}px"
        drawn.append(tag(name, *label, style=style, data_head=arc.head, data_child=arc.child))
    return tag("div.arcs", *drawn, style=f"height:{max(levels) * _LEVEL_PIXELS + 14}px")
