"""From one video and loaded backbones to its records. It knows no cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...artifacts.stages import Timeline
from ...artifacts.variants import Variant
from ...extractors.video.decode import Decodable, Decoded, decode
from .keys import settings_of
from .table import STAGES, Given


@dataclass(frozen=True)
class Made:
    variant: Variant
    record: Any
    decoded: Decoded | None  # the latest decode, if there has been one


def make_records(
    source: Decodable,
    variants: Sequence[Variant],
    backbones: Mapping[Variant, Any],
    *,
    limits: Mapping[str, Any] | None = None,
    known: Mapping[Variant, Any] | None = None,
    allocate_rows: Callable[..., Any] = np.empty,
    beat: Callable[[], None] = lambda: None,
) -> Iterator[Made]:
    """Yield each variant's record as soon as it is made. Stages that can share a decode do.

    What a variant derives from must be among `variants`, or have its record in `known`. `limits` are
    settings by section. `beat` is called at every frame, as a sign of life. Raises `VideoError`.
    """
    records, waiting, decoded = dict(known or {}), list(variants), None
    while waiting:
        passes: dict[
            Any, dict[Variant, Any]
        ] = {}  # by decode settings; None for the stages that read no frames
        for variant in [each for each in waiting if all(one in records for one in each.lineage[:-1])]:
            stage, settings = STAGES[variant.kind], settings_of(variant, limits)
            earlier = {each.kind: records[each] for each in variant.lineage[:-1]}
            started = stage.start(Given(settings, earlier, backbones.get(variant), allocate_rows, variant))
            passes.setdefault(settings["decode"] if stage.decodes else None, {})[variant] = started
            waiting.remove(variant)
        assert passes, f"nothing makes what {waiting[0].label} derives from"
        for decoding, stages in passes.items():
            if decoding:
                decoded = decode(source, list(stages.values()), decoding, beat)
            for variant, started in stages.items():
                records[variant] = started.finish()
                beat()
                yield Made(variant, records[variant], decoded)


def first_frames(
    timeline: Timeline, variants: Sequence[Variant], backbones: Mapping[Variant, Any]
) -> list[int]:
    """The frames that `make_records` would ask of its first decode of such a video."""
    wanted = []
    for variant in (each for each in variants if STAGES[each.kind].parent is None):
        given = Given(settings_of(variant), {}, backbones.get(variant), np.empty, variant)
        wanted += STAGES[variant.kind].start(given).begin(timeline)
    return wanted
