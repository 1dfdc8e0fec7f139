"""One table, for a terminal, Markdown, CSV and LaTeX. In each, a label stays the text that it is."""

import re
from collections.abc import Callable, Sequence

from rich.cells import cell_len

from ...captioners.metrics.bootstrap import COMPARED
from ...parsing.wording import counted
from ..console import one_line
from ..evaluation.score_tables import delimited
from .recipe_file import COLUMNS
from .results import Line, Table

_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After a row's \\, a bracket or a star would be read as its option.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{"±": r"$\pm$", "×": r"$\times$", "Δ": r"$\Delta$"},
    **{character: f"$_{digit}$" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}


def _figure(line: Line, key: str) -> str:
    if key not in line.means:
        return "-"
    if key == "parameters":
        return f"{line.means[key]:.2f}"
    return f"{line.means[key]:.1f}" + (f" ± {line.spreads[key]:.1f}" if key in line.spreads else "")


def _without_runs(line: Line) -> str:
    return "predictions" if line.predictions else "published"


def _grid(table: Table) -> tuple[list[list[str]], str]:
    """The headings and the cells, and each column's side: l or r."""
    compared = next((key for key in reversed(COMPARED) if key in table.columns), "CIDEr")
    rows = [
        ["Model", "Source", *(COLUMNS[key] for key in table.columns), f"Δ {COLUMNS[compared]}", "Against"]
    ]
    for line in table.lines:
        source = counted(len(line.runs), "seed") if line.runs else _without_runs(line)
        difference = "{:+.1f} ({:+.1f}, {:+.1f})".format(*line.differences[compared]) if line.baseline else ""
        figures = (_figure(line, key) for key in table.columns)
        rows.append([line.label, source, *figures, difference, line.baseline or ""])
    sides = "ll" + "r" * len(table.columns) + ("rl" if any(line.baseline for line in table.lines) else "")
    return [list(map(one_line, row[: len(sides)])) for row in rows], sides


def _padded(rows: Sequence[Sequence[str]], sides: str, escape: Callable[[str], str] = str) -> list[list[str]]:
    rows = [list(map(escape, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, width: int, side: str) -> str:
        spaces = " " * (width - cell_len(cell))
        return cell + spaces if side == "l" else spaces + cell

    return [list(map(pad, row, widths, sides)) for row in rows]


def terminal(table: Table) -> str:
    rows = ["  ".join(row).rstrip() for row in _padded(*_grid(table))]
    return "\n".join([one_line(table.title), "", *rows, "", *map(one_line, table.notes)])


def _markdown_cell(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)


def _markdown_paragraph(text: str) -> str:
    """At the start of a line, a dash or a number would also begin a list."""
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", _markdown_cell(one_line(text).strip()))


def markdown(table: Table) -> str:
    cells, sides = _grid(table)
    heading, *rows = _padded(cells, sides, _markdown_cell)
    rule = [
        "-" * (cell_len(cell) - 1) + ("-" if side == "l" else ":")
        for cell, side in zip(heading, sides, strict=True)
    ]
    body = "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))
    title = f"# {_markdown_paragraph(table.title)}"
    return "\n\n".join([title, body, *map(_markdown_paragraph, table.notes)]) + "\n"


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(character, character) for character in text))


def latex(table: Table) -> str:
    """A float that needs no package."""
    cells, sides = _grid(table)
    heading, *rows = (" & ".join(row) + r" \\" for row in _padded(cells, sides, _latex_text))
    caption = _latex_text(one_line(" ".join([f"{table.title.rstrip('.')}.", *table.notes])))
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{sides}}}"]
    lines += [r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def csv(table: Table) -> bytes:
    """Every figure that there is, whatever the table's columns, and each in a cell of its own."""
    keys = [key for key in COLUMNS if any(key in line.means for line in table.lines)]
    heading: list[str | float] = ["model", "source", "seeds"]
    heading += [key + suffix for key in keys for suffix in ("", "_sd")]
    heading += ["against", *(f"{key}_{part}" for key in COMPARED for part in ("difference", "low", "high"))]
    rows = [[*heading, "runs"]]
    for line in table.lines:
        cells = [one_line(line.label), "measured" if line.runs else _without_runs(line), len(line.runs) or ""]
        cells += [each.get(key, "") for key in keys for each in (line.means, line.spreads)]
        cells += [one_line(line.baseline or "")]
        cells += [part for key in COMPARED for part in line.differences.get(key, ("", "", ""))]
        cells += [line.runs[0].parent.name if line.runs else ""]
        rows.append([round(cell, 4) if isinstance(cell, float) else cell for cell in cells])
    return delimited(rows, ",")
