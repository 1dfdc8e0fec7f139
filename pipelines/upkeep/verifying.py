"""Finding damage in a cache, and setting it aside so that the next extraction repairs it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...artifacts.cache import VARIANT_FILE, Cache, names_in
from ...artifacts.captions import caption_log
from ...artifacts.damage import set_aside, set_aside_in
from ...artifacts.errors import CacheError
from ...artifacts.hdf5 import read_provenance
from ...artifacts.logs import Log
from ...artifacts.manifests import Manifest, manifest_log
from ...artifacts.variants import Variant
from ...parsing.wording import counted, listed
from ..console import progress
from ..stages.calibrations import damaged_calibrations


@dataclass
class Verdict:
    checked: int = 0
    problems: list[str] = field(default_factory=list)  # also those found earlier, until they are repaired


def verify(cache: Cache) -> Verdict:
    verdict = Verdict()
    # Before the manifests are read, so that what a running extraction stores meanwhile has its owner.
    variants = list(filter(None, map(cache.read_variant, names_in(cache.artifacts))))
    contents = {variant: cache.contents(variant) for variant in variants}
    is_readable = _check_log(manifest_log(cache), cache.manifests, "Extract or import again", verdict)
    _check_log(caption_log(cache), cache.captions, "Give the caption files again", verdict)
    if not is_readable:
        return verdict
    manifest = Manifest(cache)
    expected = {entry.partition("/")[0] for entry in (*manifest.imports, *manifest.made)}
    for key in sorted({*expected, *names_in(cache.artifacts)}):
        if cache.read_variant(key) is None and (key in expected or cache.lacks_description(key)):
            verdict.problems.append(f"artifacts/{key}/{VARIANT_FILE}: missing or damaged. Extract again.")
    with progress("Verifying", sum(map(len, contents.values())), "artifacts") as advance:
        for variant in variants:
            paths = set(set_aside_in(cache.folder(variant)))
            for content in sorted(contents[variant]):
                if not _is_sound(cache, variant, content):
                    paths.add(_put_away(cache, cache.path(variant, content)))
                verdict.checked += 1
                advance(1)
            damaged = {path.name.partition(".")[0] for path in paths}
            verdict.problems += _name_losses(manifest, variant, damaged, contents[variant])
    for path in damaged_calibrations(cache):
        _put_away(cache, path)
        verdict.problems.append(
            f"calibrations/{path.name}: damaged. The next int8 extraction calibrates again."
        )
    return verdict


def _put_away(cache: Cache, path: Path) -> Path:
    with suppress(CacheError):  # a cache that is only ours to read can still be checked
        set_aside(cache, path)
    return path


def _is_sound(cache: Cache, variant: Variant, content: str) -> bool:
    """Whole, and under the right name. A file that cannot be opened at all is an error, not damage."""
    path = cache.path(variant, content)
    try:
        made = read_provenance(path)
    except CacheError as error:
        if isinstance(error.__cause__, PermissionError):
            raise
        return not path.exists()
    return Variant(made["kind"], made["name"], made["settings"]) == variant and made["content"] == content


def _name_losses(manifest: Manifest, variant: Variant, damaged: set[str], present: set[str]) -> list[str]:
    """Of a file that no video needs, nothing is said."""
    if variant.kind == "transitions":
        return [
            f"{variant.label}, batch {each}: damaged. Extract with --transitions." for each in sorted(damaged)
        ]
    members, is_imported = sorted(manifest.members(variant).items()), variant.kind == "imported"
    advice = "Import it again." if is_imported else "Extract again."
    ids, missing, there = defaultdict(list), [], manifest.cache.contents(variant)
    for video_id, content in members:
        if content in damaged:
            ids[content].append(video_id)
        elif content not in there and (is_imported or f"{variant.key}/{content}" in manifest.made):
            missing.append(video_id)
    problems = [f"{variant.label} of {listed(names)}: damaged. {advice}" for names in ids.values()]
    if missing:
        problems.append(f"{variant.label} of {listed(missing)}: missing, as from a partial copy. {advice}")
    if strays := present - manifest.ever_known:
        cause = "A manifest is incomplete" + ", or an import has not finished" * is_imported
        problems.append(
            f"{variant.label}: no manifest knows {counted(len(strays), 'artifact')}. {cause}. {advice}"
        )
    return problems


def _check_log(log: Log, folder: Path, cure: str, verdict: Verdict) -> bool:
    """Whether it can be read from now on."""
    lost, is_readable = set_aside_in(folder), True
    for path in log.paths():
        try:
            log.read(path)
        except CacheError:
            lost.append(path)
            try:
                log.set_aside(path)
            except CacheError:
                is_readable = False
    verdict.problems += [f"{folder.name}/{path.name}: damaged or missing. {cure}." for path in lost]
    return is_readable
