"""The finished runs of a recipe, summed up as the lines of its table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from ...captioners.metrics.bootstrap import COMPARED, RESAMPLES, intervals
from ...captioners.metrics.ngrams import Floats
from ...captioners.metrics.scoring import VideoStatistics, one_caption_note, score
from ...parsing.wording import counted
from ..evaluation.score_tables import HEADINGS
from ..runs.folder import RunFolder
from .given import GivenRow
from .plan import Data, PlannedRow
from .recipe_file import RecipeFile, Row

_Scorers = dict[tuple[str, bool], VideoStatistics]  # shared by the rows of one corpus and kind of word


@dataclass(frozen=True)
class Line:
    """Figures are as papers print them: scores × 100, parameters in millions."""

    label: str
    runs: list[Path]  # none for published figures, or a file of predictions
    means: dict[str, float]
    spreads: dict[str, float] = field(default_factory=dict)  # sample standard deviations over the runs
    baseline: str | None = None
    differences: dict[str, tuple[float, float, float]] = field(default_factory=dict)  # with the 95% interval
    predictions: Path | None = None  # the file that was scored, in place of runs


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    lines: list[Line]
    notes: list[str]


@dataclass(frozen=True)
class _Measured:
    """A row's figures and predictions: of each finished run, or of its file."""

    row: Row
    planned: PlannedRow  # itself, or the row whose videos it is scored on
    runs: list[Path]
    figures: list[dict[str, float]]
    predictions: list[dict[str, str]]
    scorers: _Scorers

    @classmethod
    def of_runs(cls, planned: PlannedRow, split: str, scorers: _Scorers) -> "_Measured":
        folders, figures = [RunFolder(run.out) for run in planned.runs if RunFolder(run.out).finished], []
        for folder in folders:
            metrics = folder.read_metrics()
            rates = [epoch.captions_per_second for epoch in metrics["epochs"]]
            costs = {
                "parameters": folder.count_parameters() / 1e6,
                "seconds": fmean(planned.data.training_captions / rate for rate in rates),
            }
            figures.append({key: 100 * value for key, value in metrics[split].items()} | costs)
        predictions = [folder.read_predictions(split) for folder in folders]
        return cls(planned.row, planned, [folder.path for folder in folders], figures, predictions, scorers)

    @classmethod
    def of_file(cls, given: GivenRow, meteor: bool, scorers: _Scorers) -> "_Measured":
        like = given.like
        scores = score(given.predictions, like.data.references, meteor=meteor, by_character=like.by_character)
        return cls(
            given.row,
            like,
            [],
            [{key: 100 * each for key, each in scores.corpus.items()}],
            [given.predictions],
            scorers,
        )

    @property
    def data(self) -> Data:
        return self.planned.data

    @cached_property
    def means(self) -> dict[str, float]:
        keys = [key for key in self.figures[0] if all(key in each for each in self.figures)]
        return {key: fmean(each[key] for each in self.figures) for key in keys}

    @property
    def spreads(self) -> dict[str, float]:
        return {key: stdev(each[key] for each in self.figures) for key in self.means if self.figures[1:]}

    @cached_property
    def statistics(self) -> Floats:
        by_character = self.planned.by_character
        if (key := (self.data.key, by_character)) not in self.scorers:
            self.scorers[key] = VideoStatistics(self.data.references, by_character=by_character)
        return np.stack(list(map(self.scorers[key], self.predictions)))

    def differences(self, other: "_Measured") -> dict[str, tuple[float, float, float]]:
        seeds = [[run.name for run in each.runs] for each in (self, other)]
        paired = self.row.init == other.row.label and seeds[0] == seeds[1]
        bounds = intervals(self.statistics, other.statistics, paired_runs=paired)
        return {
            key: (self.means[key] - other.means[key], 100 * bounds[key][0], 100 * bounds[key][1])
            for key in COMPARED
        }


def add_meteor(planned: Iterable[PlannedRow], split: str) -> None:
    """To the finished runs that were scored without it, from their stored predictions."""
    for row in planned:
        for folder in (RunFolder(run.out) for run in row.runs):
            if folder.finished and "METEOR" not in folder.read_metrics()[split]:
                scores = score(
                    folder.read_predictions(split), row.data.references, by_character=row.by_character
                )
                if "METEOR" not in scores.corpus:  # as without Java, which the table's notes show
                    return
                folder.add_score(split, scores)


def make_table(
    recipe: RecipeFile,
    planned: Mapping[str, PlannedRow],
    split: str,
    given: Iterable[GivenRow] = (),
    meteor: bool = False,
) -> Table:
    """`meteor` is for the `given` rows, which are scored here."""
    scorers: _Scorers = {}
    every = {label: _Measured.of_runs(each, split, scorers) for label, each in planned.items()}
    notes = [
        f'"{label}" lacks {counted(missing, "run")}, which failed.'
        for label, each in every.items()
        if (missing := len(each.planned.runs) - len(each.runs))
    ]
    measured = {label: each for label, each in every.items() if each.runs}
    measured |= {each.row.label: _Measured.of_file(each, meteor, scorers) for each in given}
    for label, each in measured.items():
        alike = (one_caption_note(list(captions.values())) for captions in each.predictions)
        names = [run.name for run in each.runs] or ["its file"]
        notes += [f'"{label}", {name}: {text}' for name, text in zip(names, alike, strict=True) if text][:1]
    lines = []
    for row in recipe.rows:
        if ours := measured.get(row.label):
            baseline = row.baseline or next(iter(measured))
            other = measured.get(baseline, ours)
            if other.data.references != ours.data.references:
                notes.append(f'"{row.label}" is not compared with "{baseline}": their videos differ.')
                other = ours
            line = Line(row.label, ours.runs, ours.means, ours.spreads, predictions=row.predictions)
            if other is not ours:
                line = replace(line, baseline=baseline, differences=ours.differences(other))
            lines.append(line)
        if row.published and split == "test":
            lines.append(Line(row.label, [], row.published))
    return Table(recipe.title, recipe.columns, lines, _legend(recipe, measured, lines, split) + notes)


def _legend(
    recipe: RecipeFile, measured: Mapping[str, _Measured], lines: list[Line], split: str
) -> list[str]:
    notes = []
    if counts := sorted({each.data.videos[split] for each in measured.values()}):
        notes.append(
            f"Scores × 100 on {' or '.join(f'{count:,}' for count in counts)} {split} videos: "
            "the mean ± the standard deviation over seeds."
        )
    if any(line.differences for line in lines):
        notes.append(
            f"A difference has its 95% interval, from {RESAMPLES:,} paired resamples of the videos and seeds."
        )
    if lacking := [
        HEADINGS[key]
        for key in recipe.columns
        if key in HEADINGS and any(key not in each.means for each in measured.values())
    ]:
        notes.append(f"{', '.join(lacking)} is left out of rows with a run that was scored without it.")
    for each in measured.values():
        ours = {name: each.data.videos[name] for name in recipe.published_videos}
        if split == "test" and ours != recipe.published_videos:
            theirs, ours = (
                ", ".join(f"{count:,} {name}" for name, count in videos.items())
                for videos in (recipe.published_videos, ours)
            )
            notes.append(f"Not comparable: the published figures are of {theirs} videos, and ours of {ours}.")
    return list(dict.fromkeys(filter(None, (*notes, recipe.note))))
