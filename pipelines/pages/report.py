"""The page of a run: its scores, its curves, and its best and worst clips."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from ...artifacts.errors import VidcapError
from ...artifacts.manifests import Video
from ...artifacts.own_code import name_of
from ...captioners.metrics.scoring import one_caption_note
from ...extractors.video.decode import pick_frames
from ...extractors.video.settings import middles
from ...parsing.wording import counted
from ..evaluation.score_tables import HEADINGS
from ..runs.description import Description
from ..sources.content import require_unchanged
from .curves import curves
from .markup import save_page, section, tag

_CLIPS, _REFERENCES, _THUMBNAIL_PIXELS = 6, 4, 240
_THUMBNAIL_SECONDS = 60  # in all, since videos may be hours long


@dataclass(frozen=True)
class Clip:
    id: str
    caption: str
    cider: float
    references: Sequence[str]
    video: Video | None  # None for imported features


def write_report(
    path: Path, about: Description, metrics: Mapping[str, Any], split: str, clips: Sequence[Clip]
) -> None:
    """`metrics` is what metrics.json holds, and `clips` are the scored videos of `split`."""
    name, kept, epochs = path.absolute().parent.name, metrics["best_epoch"], metrics["epochs"]
    kind = ", self-critical" if about.train.self_critical else ""
    chosen = f"Epoch {kept} of {len(epochs)} was kept" if kept else "No epoch beat its start, which was kept"
    summary = f"{name_of(about.model)}{kind}, seed {about.train.seed}. {chosen}."
    body = [
        tag("style", Path(__file__).with_suffix(".css").read_text("utf-8")),
        tag("header", tag("h1", tag("bdi", name)), tag("p.note", summary)),
        _scores(metrics),
        *(
            [section("Warning", alike)]
            if (alike := one_caption_note([each.caption for each in clips]))
            else []
        ),
        section("Training", "By epoch. The dashed line marks the one that was kept.", _curves(epochs, kept)),
        *_clips(split, clips, about),
        _settings(about, metrics),
    ]
    save_page(path, name, body)


def _scores(metrics: Mapping[str, Any]) -> Element:
    splits = [split for split in ("val", "test") if metrics[split]]
    if not splits:
        return section("Scores", "There is no validation or test video.")
    keys = [key for key in HEADINGS if any(key in metrics[split] for split in splits)]
    rows = [tag("tr", tag("th", "Split"), *(tag("th", HEADINGS[key]) for key in keys))]
    for split in splits:
        cells = (f"{100 * metrics[split][key]:.1f}" if key in metrics[split] else "-" for key in keys)
        rows.append(tag("tr", tag("th", split), *(tag("td", cell) for cell in cells)))
    note = "× 100. Validation chose the epoch, so its scores are optimistic."
    return section("Scores", note, tag("div.scroll", tag("table.figures", *rows)))


def _curves(epochs: Sequence[Mapping[str, Any]], kept: int) -> Element:
    def column(key: str, scale: float = 1) -> list[float | None]:
        return [epoch[key] and scale * epoch[key] for epoch in epochs]

    figures: dict[str, dict[str, list[float | None]]] = {}
    for key in dict.fromkeys(key for epoch in epochs for key in epoch["figures"]):
        *what, kind = key.split("_")  # those of one kind, such as accuracies, share a chart
        values = [epoch["figures"].get(key) for epoch in epochs]
        figures.setdefault(kind.capitalize(), {})[" ".join(what) or kind] = values
    charts = {
        "Loss, in nats a word": {"train": column("train_loss"), "val": column("val_loss")},
        "CIDEr-D × 100": {"val": column("val_cider", 100)},
        **figures,
        "Captions a second": {"train": column("captions_per_second")},
    }
    return tag("div.curves", *curves(charts, kept))


def _clips(split: str, clips: Sequence[Clip], about: Description) -> list[Element]:
    ranked = sorted(clips, key=lambda clip: (-clip.cider, clip.id))
    best = ranked[: min(_CLIPS, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][::-1][:_CLIPS]
    frames, note = _frames(about), f"By CIDEr-D, among {counted(len(clips), f'{split} video')}."
    return [
        section(heading, note, tag("div.cards", *(_card(clip, frames(clip)) for clip in chosen)))
        for heading, chosen in (("Best clips", best), ("Worst clips", worst))
        if chosen
    ]


def _frames(about: Description) -> Callable[[Clip], list[Element]]:
    deadline = time.monotonic() + _THUMBNAIL_SECONDS

    def frames(clip: Clip) -> list[Element]:
        if clip.video is None:
            return []
        if time.monotonic() > deadline:
            return [tag("p", "No frames: the videos take too long to decode.")]
        from .stills import thumbnail  # OpenCV is slow to import

        try:
            require_unchanged(clip.video)
            shrink = partial(thumbnail, side=_THUMBNAIL_PIXELS)
            images, _ = pick_frames(
                clip.video.source, about.inputs.decode_settings(), partial(middles, 3), shrink
            )
        except (VidcapError, OSError):  # whose text may name a path, which a run must not hold
            return [tag("p", "No frames: the video has moved or changed since it was extracted.")]
        return [
            tag("div.strip", *(tag("img", src=each, alt="A frame of the clip") for each in images.values()))
        ]

    return frames


def _card(clip: Clip, frames: Sequence[Element]) -> Element:
    def listed(texts: Sequence[str]) -> Element:
        return tag("ul", *(tag("li", tag("bdi", text)) for text in texts))

    parts = [tag("p", tag("bdi", clip.id), f" · CIDEr-D {100 * clip.cider:.1f}"), *frames]
    parts += [
        tag("h3", tag("bdi", clip.caption)),
        tag("p", "References"),
        listed(clip.references[:_REFERENCES]),
    ]
    if more := clip.references[_REFERENCES:]:
        parts.append(tag("details", tag("summary", f"{len(more):,} more"), listed(more)))
    return tag("article.clip", *parts)


def _settings(about: Description, metrics: Mapping[str, Any]) -> Element:
    def spelled(values: Mapping[str, Any]) -> str:
        return ", ".join(f"{key} = {json.dumps(each)}" for key, each in values.items() if each is not None)

    features, tdd, tokenizer = about.inputs.features, about.inputs.tdd, about.tokenizer
    words = f"{counted(tokenizer.count(), tokenizer.unit)}, covering {metrics['vocabulary_coverage']:.1%}"
    entries = {
        "Features": " + ".join(each.label for each in features),
        "TDD": tdd.label if tdd else "",
        "Vocabulary": words,
        "Started from": f"weights {about.init[:12]}" if about.init else "",
        **{f"[{name}]": spelled(values) for name, values in about.to_json()["settings"].items()},
        "Trained with": spelled(metrics["trained_with"]),
        **{f"Signature, {split}": signature for split, signature in metrics["signatures"].items()},
    }
    items = (each for name, text in entries.items() if text for each in (tag("dt", name), tag("dd", text)))
    return section("Settings", "As in run.json and metrics.json.", tag("dl.about", *items))
