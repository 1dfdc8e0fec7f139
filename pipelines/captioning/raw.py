"""Captions raw videos with loaded networks, whole or shot by shot: in a worker, or in the user's process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...artifacts.errors import VideoError
from ...artifacts.stages import Source
from ...extractors.video.array_reader import Frames
from ...extractors.video.decode import Decodable, Decoded, open_reader
from ...extractors.video.settings import DecodeSettings, ShotSettings
from ...extractors.video.spans import Spans
from ..dataset.inputs import VideoData
from ..extraction.job import Worker
from ..stages.keys import settings_of
from ..stages.records import first_frames, make_records
from .results import Shot

if TYPE_CHECKING:
    from ...extractors.shots import FoundShot
    from .trained_model import TrainedModel

Beat = Callable[[], None]


class RawCaptioner:
    """Its methods raise `VideoError`, and return the video's damage beside its captions."""

    def __init__(self, model: "TrainedModel", worker: Worker) -> None:
        self._model, self._job, self._variants = model, worker.job, model.about.inputs.lineage
        self._backbones = worker.prepare(self._variants)

    def whole(
        self,
        source: Source | Frames,
        n_best: int,
        beat: Beat = lambda: None,
        page: tuple[str, Path] | None = None,
    ) -> tuple[Shot, str | None, str | None]:
        """`page` is the video's id and the file for its explanation. The last result is why it has none."""
        video, decoded = self._extract(source, beat)
        self._check(decoded.damage)
        (found,), start = self._model.search_each([video], n_best), _start_seconds(source)
        end, status = start + decoded.timeline.duration_seconds, "damaged" if decoded.damage else "ok"
        no_page = page and self._model.write_page(page[1], replace(video, id=page[0]), found[0].tokens)
        return Shot(start, end, status, **vars(self._model.spell(found))), decoded.damage, no_page

    def shots(
        self,
        source: Source | Frames,
        settings: ShotSettings,
        n_best: int,
        beat: Beat = lambda: None,
        done: int = 0,
    ) -> tuple[Iterator[Shot], str | None]:
        """The shots are found at once. Each but the first `done` is captioned when it is asked for."""
        from ...extractors.shots import find_shots

        limits = self._job.sections
        decodings = dict.fromkeys(settings_of(each, limits)["decode"] for each in self._variants)
        readers = {decoding: open_reader(source, decoding) for decoding in decodings}
        # Backbones with different [decode] settings have a reader each, which must see the whole video.
        found, *_ = (find_shots(reader, decoding, settings, beat) for decoding, reader in readers.items())
        self._check(damage := next(iter(readers.values())).damage)
        videos = {decoding: Spans(reader) for decoding, reader in readers.items()}
        return self._caption_shots(videos, found[done:], _start_seconds(source), n_best, beat), damage

    def _caption_shots(
        self,
        videos: dict[DecodeSettings, Spans],
        found: Sequence["FoundShot"],
        offset: float,
        n_best: int,
        beat: Beat,
    ) -> Iterator[Shot]:
        with ExitStack() as stack:
            for video in videos.values():
                spans = (video.span(*each[:2]) for each in found if each.can_be_captioned)
                wanted = [
                    np.add(first_frames(span.timeline, self._variants, self._backbones), span.first)
                    for span in spans
                ]
                stack.enter_context(closing(video)).expect(np.concatenate([np.empty(0, np.int64), *wanted]))
            for each in found:
                shot = Shot(offset + each.start_seconds, offset + each.end_seconds, each.condition)
                if each.can_be_captioned:
                    inputs, _ = self._extract(
                        lambda decoding, span=each[:2]: videos[decoding].span(*span), beat
                    )
                    (best,) = self._model.search_each([inputs], n_best)
                    shot = replace(shot, **vars(self._model.spell(best)))
                yield shot

    def _extract(self, source: Decodable, beat: Beat) -> tuple[VideoData, Decoded]:
        made = list(
            make_records(source, self._variants, self._backbones, limits=self._job.sections, beat=beat)
        )
        records, file = (
            {each.variant: each.record for each in made},
            source if isinstance(source, Source) else None,
        )
        assert made[-1].decoded
        return VideoData.of("the video", file, self._model.about.inputs, records, None), made[-1].decoded

    def _check(self, damage: str | None) -> None:
        if damage and self._job.settings.strict:
            raise VideoError(f"damaged, and strict is set under [job]: {damage}")


def _start_seconds(source: Source | Frames) -> float:
    return (source.start_seconds or 0.0) if isinstance(source, Source) else 0.0
