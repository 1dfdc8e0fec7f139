"""A comparison's figures, and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..console import one_line
from ..evaluation.api import Evaluation
from ..evaluation.score_tables import HEADINGS

_SHOWN_DIFFERENCES = ("Bleu_4", "ROUGE_L", "CIDEr")
_DIVERSITY = {
    "length": ("Mean length", ".1f"),
    "distinct": ("Distinct captions", ".0%"),
    "vocabulary": ("Words used", ","),
    "novel": ("Not in training", ".0%"),
}


@dataclass(frozen=True)
class Comparison:
    """All by the systems' names, in the order given. Scores are on COCO's scale."""

    systems: dict[str, Evaluation]
    # For each system but the first, by metric: its score less the first's, and that figure's 95% interval.
    differences: dict[str, dict[str, tuple[float, float, float]]]
    diversity: dict[str, dict[str, float]]


def comparison_grids(comparison: Comparison) -> dict[str, list[list[str]]]:
    """By title, tables of text whose first row holds the headings. Scores are × 100."""
    systems, headings = comparison.systems, HEADINGS | {"fit": "Fit"}
    first, *_ = systems
    keys = [key for key in headings if all(key in each.corpus for each in systems.values())]
    scores = [[name, *(f"{100 * each.corpus[key]:.1f}" for key in keys)] for name, each in systems.items()]
    grids = {"Scores": [["", *(headings[key] for key in keys)], *scores]}
    if comparison.differences:
        grids[f"Difference from {first}, with its 95% interval"] = [
            ["", *(headings[key] for key in _SHOWN_DIFFERENCES)],
            *(
                [
                    name,
                    *(
                        "{:+.1f} ({:+.1f}, {:+.1f})".format(*(100 * one for one in each[key]))
                        for key in _SHOWN_DIFFERENCES
                    ),
                ]
                for name, each in comparison.differences.items()
            ),
        ]
    shown = {key: each for key, each in _DIVERSITY.items() if key in comparison.diversity[first]}
    grids["Diversity"] = [
        ["", *(heading for heading, _ in shown.values())],
        *(
            [name, *(format(each[key], form) for key, (_, form) in shown.items())]
            for name, each in comparison.diversity.items()
        ),
    ]
    return grids


def terminal_grid(grid: Sequence[Sequence[str]]) -> str:
    rows = [list(map(one_line, row)) for row in grid]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows
    )
