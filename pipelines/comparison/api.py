"""`compare`: several systems' captions of the same videos, side by side."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.captions import StoredCaptions
from ...artifacts.errors import InputError, require
from ...artifacts.manifests import Manifest
from ...artifacts.stages import Source
from ...captioners.metrics.bootstrap import COMPARED, intervals
from ...captioners.metrics.diversity import diversity, sentences
from ...captioners.metrics.scoring import VideoStatistics
from ...extractors.backbones.table import TEXT_TOWERS
from ...parsing.wording import counted, some
from ..arguments import PathLike, as_list, require_place_for_file
from ..console import note, warn
from ..dataset.cached_captions import find_owners, known_videos, view
from ..evaluation.api import Evaluation, evaluate
from ..sources.discovery import find_videos
from ..sources.naming import assign_ids
from .results import Comparison

Predictions = PathLike | Mapping[str, str]


def compare(
    systems: Sequence[PathLike] | Mapping[str, Predictions],
    references: PathLike | Sequence[PathLike] | Mapping[str, Sequence[str]],
    *,
    report: PathLike | None = None,
    videos: PathLike | Sequence[PathLike] = (),
    cache: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Score each system as `evaluate` does, with its `options`, and compare it with the first.

    systems: files of predictions, or predictions by a name for each. All must be of the same videos.
    report: an HTML file to write. Its pictures are from `videos` (files or folders), or from the `cache`'s.
    A cache also gives the training captions, if the references have none, and "fit", if it has the features.
    """
    named = dict(systems) if isinstance(systems, Mapping) else _by_name(as_list(systems))
    require(bool(named), "name the PREDICTIONS, before --references.")
    require(
        report is not None or not as_list(videos),
        "--videos gives the pictures of --report, so it needs that.",
    )
    if page := None if report is None else Path(report):
        require(page.suffix.lower() in (".html", ".htm"), f"--report {page}: the name must end in .html.")
        require_place_for_file("--report", page)
    manifest = None if cache is None else Manifest(Cache.open(cache))
    sources = _sources(as_list(videos), manifest, options.get("encoding"))
    has_fit = manifest and any(each.name in TEXT_TOWERS for each in manifest.cache.variants("features"))
    options |= {"cache": cache} if has_fit or options.get("features") else {}

    scored: dict[str, Evaluation] = {}
    for name, predictions in named.items():
        note(f"Scoring {name}.")
        try:
            scored[name] = evaluate(predictions, references, **options)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        _require_same_videos(scored)
    first, by_character = next(iter(scored.values())), options.get("by_character", False)

    training = first.training
    if manifest and not training:
        own = view(manifest, strict=False)
        training = [
            text for id_, texts in own.captions.items() if own.splits.get(id_) == "train" for text in texts
        ]
    seen = set(sentences(training, by_character))
    varied = {
        name: diversity(sentences(each.predictions.values(), by_character), seen)
        for name, each in scored.items()
    }
    result = Comparison(scored, _differences(scored, by_character), varied)
    if page:
        from .page import write_comparison

        aliases = StoredCaptions(manifest.cache).aliases if manifest else {}
        write_comparison(page, result, _find_sources(scored, sources, aliases))
        note(f"Wrote {page}.")
    return result


def _by_name(files: Sequence[PathLike]) -> dict[str, Predictions]:
    """Each is named by what its path does not share with the others'."""
    paths = [Path(os.path.abspath(each)) for each in files]  # noqa: PTH100 (resolve would rename a link)
    require(len(set(paths)) == len(paths), "a file of predictions is named twice.")
    if not paths:
        return {}
    shared = os.path.commonpath([each.parent for each in paths])
    names = [each.relative_to(shared) for each in paths]
    for shorter in ([each.parent for each in names], [each.with_suffix("") for each in names]):
        if len(set(shorter) - {Path()}) == len(names):
            return dict(zip(map(str, shorter), files, strict=True))
    return dict(zip(map(str, names), files, strict=True))


def _require_same_videos(scored: Mapping[str, Evaluation]) -> None:
    """CIDEr-D weighs words by the videos that are scored, so scores of different videos do not compare."""
    first, last = next(iter(scored)), list(scored)[-1]
    for one, other in ((first, last), (last, first)):
        only = sorted(set(scored[one].reference_ids.values()) - set(scored[other].reference_ids.values()))
        require(
            not only,
            f"{one} has captions of {counted(len(only), 'video')} that {other} lacks: {some(only)}. "
            "To compare them on the videos of both, list those in a file, and add --split test=FILE.",
        )


def _differences(
    scored: Mapping[str, Evaluation], by_character: bool
) -> dict[str, dict[str, tuple[float, float, float]]]:
    first, *_ = scored.values()
    references = {first.reference_ids[id_]: texts for id_, texts in first.references.items()}
    scorer = VideoStatistics(references, by_character=by_character)
    baseline, *others = (
        scorer({each.reference_ids[id_]: text for id_, text in each.predictions.items()})[None]
        for each in scored.values()
    )
    return {
        name: {key: (scored[name].corpus[key] - first.corpus[key], *bounds[key]) for key in COMPARED}
        for name, statistics in zip(list(scored)[1:], others, strict=True)
        for bounds in [intervals(statistics, baseline, paired_runs=True)]
    }


def _sources(
    paths: Sequence[PathLike], manifest: Manifest | None, encoding: str | None
) -> dict[str, Source | None]:
    if not paths:
        return known_videos(manifest) if manifest else {}
    found = find_videos(paths, encoding=encoding)
    warn(*found.notes)
    return {id_: each.source for id_, each in assign_ids(found.videos, {}, lambda source: None).items()}


def _find_sources(
    scored: Mapping[str, Evaluation], sources: Mapping[str, Source | None], aliases: Mapping[str, str]
) -> dict[str, Source]:
    """By the references' ids. A video may go by that, or by any system's id."""
    if not sources:
        note("The report will have no pictures. --videos or --cache says where the videos are.")
        return {}
    found, wanted = {}, list(next(iter(scored.values())).reference_ids.values())
    for names in (*(each.reference_ids for each in scored.values()), dict(zip(wanted, wanted, strict=True))):
        owners = find_owners(names, sources, aliases, strict=False)
        found |= {names[id_]: source for id_, video in owners.items() if (source := sources[video])}
    if lacking := [id_ for id_ in wanted if id_ not in found]:
        warn(f"No picture, for lack of the video: {counted(len(lacking), 'clip')} ({some(lacking)}).")
    return found
