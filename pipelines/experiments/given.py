"""A recipe's rows that are files of predictions, matched to the videos of its trained rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...artifacts.captions import StoredCaptions
from ...artifacts.errors import InputError, require
from ...parsing.wording import counted, some
from ..console import warn
from ..dataset.cached_captions import find_owners, known_videos
from ..evaluation.api import read_predictions
from .plan import PlannedRow
from .recipe_file import RecipeFile, Row


@dataclass(frozen=True)
class GivenRow:
    row: Row
    like: PlannedRow  # whose videos and references it is scored on
    predictions: dict[str, str]


def read_given(recipe: RecipeFile, planned: Mapping[str, PlannedRow], split: str) -> dict[str, GivenRow]:
    """By label. A file that cannot serve is an error, unless its row can be quoted as published."""
    given = {}
    for row in (each for each in recipe.rows if each.predictions):
        require(bool(planned), f'"{row.label}" is scored on the videos of a trained row, and there is none.')
        like = planned.get(row.baseline or "") or next(iter(planned.values()))
        try:
            if (predictions := _read(row, like, split)) is not None:
                given[row.label] = GivenRow(row, like, predictions)
        except InputError as error:
            require(bool(row.published), f'"{row.label}" cannot be scored: {error}')
            warn(f'"{row.label}" is only quoted, since {error}')
    return given


def _read(row: Row, like: PlannedRow, split: str) -> dict[str, str] | None:
    """None for the validation split, if the file has none of it."""
    assert row.predictions
    manifest, wanted = like.data.corpus.inputs.manifest, like.data.references
    captions, by_video = read_predictions(row.predictions), {}
    owners = find_owners(
        captions, known_videos(manifest), StoredCaptions(manifest.cache).aliases, strict=True
    )
    for id_, video in owners.items():
        other = by_video.setdefault(video, id_)
        require(other == id_, f'{row.predictions}: {some([other, id_])} are both for "{video}".')
    lacking = [id_ for id_ in wanted if id_ not in by_video]
    if split == "val" and len(lacking) == len(wanted):
        warn(f'"{row.label}" is left out, since {row.predictions} has no validation video.')
        return None
    require(
        not lacking, f"{row.predictions} lacks {counted(len(lacking), f'{split} video')}: {some(lacking)}."
    )
    return {id_: captions[by_video[id_]] for id_ in wanted}
