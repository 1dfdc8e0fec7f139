"""Scoring a file of predictions against files of references: the twin of `vidcap-eval`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from ...artifacts.errors import InputError, require
from ...captioners.metrics import score
from ...parsing.captions import CaptionFiles, CaptionSet, check_columns
from ...parsing.formats.columns import PREDICTION_NAMES, REFERENCE_NAMES, CaptionOptions
from ...parsing.ids import match_ids, without_extension
from ...parsing.splits import split_named
from ...parsing.wording import counted, quoted, some
from ..arguments import PathLike, as_list
from ..console import note, warn
from ..matching.space import TextSpace
from .fitting import Fitted, fit_captions, own_captions
from .sides import check_copies, read_sides


@dataclass(frozen=True)
class Evaluation:
    """Scores under COCO's keys and on its scale. Videos go by the ids that the predictions give them."""

    corpus: dict[str, float]
    videos: dict[str, dict[str, float]]
    signature: str
    predictions: dict[str, str]  # those that were scored
    without_references: list[str]
    without_predictions: list[str]
    notes: list[str]
    fits: list[tuple[str, str, float]] = field(default_factory=list)  # each id, caption and fit, worst first
    references: dict[str, list[str]] = field(default_factory=dict, repr=False)  # of the predictions
    reference_ids: dict[str, str] = field(default_factory=dict, repr=False)  # what the references call each
    training: list[str] = field(default_factory=list, repr=False)  # the references of the train split


def evaluate(
    predictions: PathLike | Mapping[str, str] | None = None,
    references: PathLike | Sequence[PathLike] | Mapping[str, Sequence[str]] | None = None,
    *,
    split: str | None = None,
    split_file: PathLike | None = None,
    meteor: bool = True,
    strict: bool = False,
    id_column: str | None = None,
    caption_column: str | None = None,
    prediction_column: str | None = None,
    split_column: str | None = None,
    encoding: str | None = None,
    by_character: bool = False,
    cache: PathLike | None = None,
    features: str | None = None,
    weights: Mapping[str, PathLike] | None = None,
) -> Evaluation:
    """Score one caption a video with BLEU, METEOR, ROUGE-L and CIDEr-D, as the COCO toolkit does.

    Each side is caption files in any layout, or a mapping by id. `split` keeps only that split's
    references, which `split_file` may list. Videos on one side only are named, in the log
    and in the result; with `strict` they raise `InputError`, as does any unusable input.
    With `by_character`, each character of a script without spaces, such as Chinese, is a word.

    `cache` adds the score "fit", from its SigLIP or CLIP `features` and their `weights`. That needs no
    references, and takes any number of captions a video: with no predictions, the cache's own.
    """
    require(
        cache is not None or references is not None, "give --references, or --cache to score without any."
    )
    require(predictions is not None or references is None, "name the PREDICTIONS, before --references.")
    require(cache is not None or not (features or weights), "--features and --weights go with --cache.")
    space = None if cache is None else TextSpace(cache, features, weights)
    if predictions is None or references is None:
        assert space
        require(split_file is None, "a split's file needs --references.")
        options = CaptionOptions(
            id_column, prediction_column or caption_column, None, (), PREDICTION_NAMES, encoding
        )
        return _without_references(space, predictions, options, split, strict)
    require(split_file is None or split is not None, "a split's file needs the split's name")
    lists = [(split, split_file)] if split and split_file else []
    options = CaptionOptions(id_column, caption_column, split_column, lists, REFERENCE_NAMES, encoding)
    our_files, their_files = read_sides(_paths(predictions), _paths(references), options, prediction_column)
    ours = _with_mapping(our_files.joined(needs_splits=False), predictions)
    theirs = _with_mapping(their_files.joined(needs_splits=split is not None), references)

    notes = [text for text in ours.notes if "empty caption" not in text] + theirs.notes
    predicted = _single_captions(ours, notes)
    wanted = _references(theirs, split)
    matches = _matches(predicted, ours, theirs)
    scored = {video: matches[video] for video in wanted if video in matches}
    without_predictions = [video for video in wanted if video not in matches]
    matched = set(scored.values())
    without_references = [id_ for id_ in predicted if id_ not in matched]
    if not scored:
        ids = f"The predictions have ids such as {some(predicted, 1)}, the references {some(wanted, 1)}."
        short = any(next(iter(side)).removeprefix("vid").isdecimal() for side in (predicted, wanted))
        cure = " For MSVD's vid1, vid2, …, add youtube_mapping.txt to the references." if short else ""
        raise InputError(
            f"no prediction has references{f' in the {split} split' if split else ''}. {ids}{cure}"
        )
    gaps = _gaps(scored, without_references, without_predictions, theirs.splits)
    if gaps and strict:
        raise InputError(" ".join(gaps))
    kept = {id_: predicted[id_] for id_ in scored.values()}
    truths = {id_: wanted[video] for video, id_ in scored.items()}
    notes += gaps + check_copies(kept, truths, our_files)
    for line in (*our_files.readings(), *their_files.readings()):
        note(line)
    warn(*notes)
    scores = score(kept, truths, meteor=meteor, by_character=by_character)
    warn(*scores.notes)
    signature = scores.signature + (f"|subset:{len(scored)}of{len(wanted)}" if without_predictions else "")
    result = Evaluation(
        scores.corpus,
        scores.videos,
        signature,
        kept,
        without_references,
        without_predictions,
        notes + scores.notes,
        references=truths,
        reference_ids={id_: video for video, id_ in scored.items()},
        training=[
            text
            for id_, texts in theirs.captions.items()
            if theirs.splits.get(id_) == "train"
            for text in texts
        ],
    )
    if space is None:
        return result
    # A mean over other videos than the other scores' would not belong in one row with them.
    fitted = fit_captions(
        space, {id_: [text] for id_, text in kept.items()}, theirs.aliases, None, strict=True
    )
    return _with_fit(result, fitted, space)


def read_predictions(path: Path) -> dict[str, str]:
    """A file's one caption of each video, by the file's own ids."""
    files, notes = CaptionFiles([path], CaptionOptions(None, None, None, (), PREDICTION_NAMES)), []
    captions = _single_captions(files.joined(needs_splits=False), notes)
    for line in files.readings():
        note(line)
    warn(*notes)
    return captions


def _without_references(
    space: TextSpace,
    predictions: PathLike | Mapping[str, str] | None,
    options: CaptionOptions,
    split: str | None,
    strict: bool,
) -> Evaluation:
    require(not split or bool(split_named(split)), f"--split {split}: the name must be train, val or test.")
    if predictions is None:
        captions, aliases, notes = own_captions(space), {}, []
    else:
        files = CaptionFiles(_paths(predictions), options)
        check_columns(options, files.used, _paths(predictions))
        found = _with_mapping(files.joined(needs_splits=False), predictions)
        captions, aliases, notes = found.captions, found.aliases, found.notes
        require(bool(captions), "the predictions hold no caption")
        for line in files.readings():
            note(line)
        warn(*notes)
    fitted = fit_captions(space, captions, aliases, split and split_named(split), strict)
    worst = {each.id: each.caption for each in reversed(fitted.captions)}
    videos = {id_: {} for id_ in fitted.videos}
    return _with_fit(Evaluation({}, videos, f"videos:{len(videos)}", worst, [], [], notes), fitted, space)


def _with_fit(result: Evaluation, fitted: Fitted, space: TextSpace) -> Evaluation:
    return replace(
        result,
        corpus=result.corpus | {"fit": fmean(fitted.videos.values())},
        videos={id_: scores | {"fit": fitted.videos[id_]} for id_, scores in result.videos.items()},
        signature=f"{result.signature}|fit:{space.variant.label}",
        notes=result.notes + fitted.notes,
        fits=list(fitted.captions),
    )


def _paths(side: PathLike | Sequence[PathLike] | Mapping[str, Sequence[str]]) -> list[Path]:
    return [] if isinstance(side, Mapping) else list(map(Path, as_list(side)))


def _with_mapping(
    found: CaptionSet, side: PathLike | Sequence[PathLike] | Mapping[str, Sequence[str]]
) -> CaptionSet:
    if not isinstance(side, Mapping):
        return found
    for id_, value in side.items():
        texts = list(value) if isinstance(value, list | tuple) else [value]
        require(all(isinstance(text, str) for text in texts), f'the captions of "{id_}" must be text')
        if texts:
            found.captions[str(id_)] = list(map(str, texts))
    return found


def _single_captions(found: CaptionSet, notes: list[str]) -> dict[str, str]:
    """An empty prediction is kept: leaving it out would raise the score."""
    require(bool(found.captions or found.empty), "the predictions hold no caption")
    if several := [id_ for id_, texts in found.captions.items() if len(set(texts)) > 1]:
        cause = f"the predictions have several captions for {counted(len(several), 'video')}: {some(several)}"
        raise InputError(f"{cause}. Keep one a video. Were predictions and references swapped?")
    if repeated := [id_ for id_, texts in found.captions.items() if len(texts) > 1]:
        notes.append(f"The same prediction is given more than once, and counts once, for {some(repeated)}.")
    return dict.fromkeys(found.empty, "") | {id_: texts[0] for id_, texts in found.captions.items()}


def _references(found: CaptionSet, split: str | None) -> dict[str, list[str]]:
    require(bool(found.captions), "the references hold no caption")
    if split is None:
        return found.captions
    name = split_named(split)
    require(name is not None, f"--split {split}: the name must be train, val or test.")
    kept = {id_: texts for id_, texts in found.captions.items() if found.splits.get(id_) == name}
    require(bool(kept), f"no reference is in the {name} split. To list its videos, pass --split {name}=FILE.")
    return kept


def _matches(predicted: Mapping[str, str], ours: CaptionSet, theirs: CaptionSet) -> dict[str, str]:
    """The prediction's id for each video of the references that has one."""
    names = {
        id_: theirs.aliases.get(id_) or theirs.aliases.get(without_extension(id_)) or id_
        for id_ in predicted
        if id_ not in theirs.captions
    }
    videos = match_ids([names.get(id_, id_) for id_ in predicted], theirs.captions)
    formerly = {id_: alias for alias, id_ in ours.aliases.items() if alias in theirs.captions}
    matches: dict[str, str] = {}
    for id_ in predicted:
        video = videos.get(names.get(id_, id_)) or formerly.get(id_)
        if video is not None and matches.setdefault(video, id_) != id_:
            raise InputError(f"the predictions {some([matches[video], id_])} are both for {quoted(video)}.")
    return matches


def _gaps(
    scored: Mapping[str, str],
    without_references: list[str],
    without_predictions: list[str],
    splits: dict[str, str],
) -> list[str]:
    gaps = []
    if without_references:
        count = counted(len(without_references), "prediction")
        gaps.append(f"Not scored, for lack of references: {count} ({some(without_references)}).")
    if without_predictions:
        total = len(scored) + len(without_predictions)
        count = f"{len(without_predictions):,} of the {total:,} videos with references"
        gaps.append(f"Not scored, for lack of a prediction: {count} ({some(without_predictions)}).")
        named = {splits.get(video) for video in scored}
        if len(named) == 1 and (split := named.pop()) and split not in map(splits.get, without_predictions):
            gaps.append(
                f"The other {len(scored):,} are the whole {split} split: --split {split} asks for just it."
            )
    return gaps
