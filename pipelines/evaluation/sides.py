"""Reading predictions and references so that each option goes where it fits, and no column serves both."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...artifacts.errors import require
from ...parsing.captions import CaptionFiles, check_columns, has_unused_number
from ...parsing.formats.columns import PREDICTION_NAMES, CaptionOptions, plain_name
from ...parsing.wording import quoted, some

_FLAG = "--prediction-column"


def read_sides(
    predictions: Sequence[Path], references: Sequence[Path], options: CaptionOptions, column: str | None
) -> tuple[CaptionFiles, CaptionFiles]:
    """`options` are the references', and `column` is the predictions' own."""
    for numbers_yield in (True, False):
        theirs = CaptionFiles(references, replace(options, numbers_yield=numbers_yield))
        ours, used = _read_predictions(predictions, replace(options, numbers_yield=numbers_yield), column)
        if not has_unused_number(options, used | theirs.used):
            break
    check_columns(options, used | theirs.used, references)
    _refuse_shared_columns(ours, theirs)
    require(
        not all(any(each.ids_are_words for each in side.files) for side in (ours, theirs)),
        f"{some(map(str, [*predictions, *references]))} seem to hold captions with no ids: their lines begin "
        "with plain words. Begin each line with its video's id and a tab.",
    )
    return ours, theirs


def _read_predictions(
    paths: Sequence[Path], theirs: CaptionOptions, column: str | None
) -> tuple[CaptionFiles, set[str]]:
    """With those of the references' options that applied here too."""
    shared = None if column else theirs.caption_column
    is_name = bool(shared) and not (shared or "").isdecimal()
    # The references' column holds the predictions only in a file that has no column named for them.
    options = CaptionOptions(theirs.id_column, column or shared, None, (), PREDICTION_NAMES, theirs.encoding)
    options = replace(
        options, caption_flag=_FLAG, numbers_yield=theirs.numbers_yield and not (column or "").isdecimal()
    )
    files = CaptionFiles(paths, options)
    if is_name and any(
        plain_name(name) in PREDICTION_NAMES for each in files.files for name in each.columns_of("")
    ):
        files = CaptionFiles(paths, replace(options, caption_column=None))
    require(
        not column or "caption_column" in files.used,
        f"the predictions have no column {quoted(column or '')} ({_FLAG}).",
    )
    return files, files.used - {"caption_column" if column else ""}


def _refuse_shared_columns(ours: CaptionFiles, theirs: CaptionFiles) -> None:
    for one in ours.files:
        for other in (
            each for each in theirs.files if os.path.realpath(each.path) == os.path.realpath(one.path)
        ):
            shared = [name for name in one.columns_of("captions") if name in other.columns_of("captions")]
            rest = one.columns_of("")
            cure = f"Name the predictions' with {_FLAG} and the references' with --caption-column"
            cure = f"{cure}: it also has {some(rest)}" if rest else "Give the references in another file"
            what = f"the column {some(shared)}" if shared else "it"
            require(
                not shared and bool(one.columns_of("captions")),
                f"{one.path}: {what} would be both the predictions and the references. {cure}.",
            )


def check_copies(
    predictions: Mapping[str, str], references: Mapping[str, Sequence[str]], files: CaptionFiles
) -> list[str]:
    """Predictions that repeat their references are likely to be a copy of those. Returns notes."""
    copies = sum(text in references[id_] for id_, text in predictions.items())
    if 10 * copies < 9 * len(predictions):
        return []
    cause = f"{copies:,} of {len(predictions):,} predictions equal a reference, letter for letter"
    for file in files.files if "caption_column" not in files.used else ():
        taken, rest = file.columns_of("captions"), file.columns_of("")
        require(
            not rest or not taken or plain_name(taken[0]) in PREDICTION_NAMES,
            f"{file.path}: {cause}, so {some(taken)} seems to hold the references. It also has {some(rest)}. "
            f"Name the predictions' column with {_FLAG}.",
        )
    return [f"{cause}."]
