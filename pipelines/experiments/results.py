"""The finished runs of a recipe, summed up as the lines of its table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from ...captioners.metrics.ngrams import Floats
from ...captioners.metrics.scoring import VideoStatistics, one_caption_note, score
from ...parsing.wording import counted
from ..evaluation.score_tables import HEADINGS
from ..runs.folder import RunFolder
from .bootstrap import COMPARED, RESAMPLES, intervals
from .plan import PlannedRow
from .recipe_file import RecipeFile


@dataclass(frozen=True)
class Line:
    """Figures are as papers print them: scores × 100, parameters in millions."""

    label: str
    runs: list[Path]  # none for published figures
    means: dict[str, float]
    spreads: dict[str, float] = field(default_factory=dict)  # sample standard deviations over the runs
    baseline: str | None = None
    differences: dict[str, tuple[float, float, float]] = field(default_factory=dict)  # with the 95% interval


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    lines: list[Line]
    notes: list[str]


class _Measured:
    def __init__(self, planned: PlannedRow, split: str, scorers: dict[str, VideoStatistics]) -> None:
        self.row, self.data, self._by_character = planned.row, planned.data, planned.by_character
        self.runs = [run.out for run in planned.runs if RunFolder(run.out).finished]
        self.missing = len(planned.runs) - len(self.runs)
        figures = [self._figures(run, split) for run in self.runs]
        keys = [key for key in (figures or [{}])[0] if all(key in each for each in figures)]
        self.means = {key: fmean(each[key] for each in figures) for key in keys}
        self.spreads = {key: stdev(each[key] for each in figures) for key in keys if len(figures) > 1}
        self._split, self._scorers, self._statistics = split, scorers, None

    def _figures(self, run: Path, split: str) -> dict[str, float]:
        metrics = RunFolder(run).read_metrics()
        rates = [epoch.captions_per_second for epoch in metrics["epochs"]]
        return {key: 100 * value for key, value in metrics[split].items()} | {
            "parameters": RunFolder(run).count_parameters() / 1e6,
            "seconds": fmean(self.data.training_captions / rate for rate in rates),
        }

    def statistics(self) -> Floats:
        if self._statistics is None:
            if (key := f"{self.data.key} {self._by_character}") not in self._scorers:
                self._scorers[key] = VideoStatistics(self.data.references, by_character=self._by_character)
            predictions = (RunFolder(run).read_predictions(self._split) for run in self.runs)
            self._statistics = np.stack(list(map(self._scorers[key], predictions)))
        return self._statistics

    def differences(self, other: "_Measured") -> dict[str, tuple[float, float, float]]:
        seeds = [[run.name for run in each.runs] for each in (self, other)]
        paired = self.row.init == other.row.label and seeds[0] == seeds[1]
        bounds = intervals(self.statistics(), other.statistics(), paired_runs=paired)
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


def make_table(recipe: RecipeFile, planned: Mapping[str, PlannedRow], split: str) -> Table:
    scorers: dict[str, VideoStatistics] = {}
    every = {label: _Measured(each, split, scorers) for label, each in planned.items()}
    measured = {label: each for label, each in every.items() if each.runs}
    notes = [
        f'"{label}" lacks {counted(each.missing, "run")}, which failed.'
        for label, each in every.items()
        if each.missing
    ]
    for label, each in measured.items():
        alike = (one_caption_note(list(RunFolder(run).read_predictions(split).values())) for run in each.runs)
        notes += [
            f'"{label}", {run.name}: {text}' for run, text in zip(each.runs, alike, strict=True) if text
        ][:1]
    lines = []
    for row in recipe.rows:
        if ours := measured.get(row.label):
            baseline = row.baseline or next(iter(measured))
            other = measured.get(baseline, ours)
            if other.data.references != ours.data.references:
                notes.append(f'"{row.label}" is not compared with "{baseline}": their videos differ.')
                other = ours
            line = Line(row.label, ours.runs, ours.means, ours.spreads)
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
        HEADINGS[key] for key in recipe.columns if any(key not in each.means for each in measured.values())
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
