"""Finding damage in a cache, and setting it aside so that the next extraction repairs it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...artifacts.cache import VARIANT_FILE, Cache, log_name, names_in
from ...artifacts.captions import caption_files, read_changes
from ...artifacts.damage import set_aside, set_aside_in
from ...artifacts.errors import CacheError
from ...artifacts.hdf5 import read_provenance
from ...artifacts.manifests import Manifest, sound_lines
from ...artifacts.variants import Variant
from ...parsing.wording import listed
from ..console import progress
from ..stages.calibrations import damaged_calibrations


@dataclass
class Verdict:
    checked: int = 0
    problems: list[str] = field(default_factory=list)  # also those found earlier, until they are repaired


def verify(cache: Cache) -> Verdict:
    verdict = Verdict()
    _check_manifests(cache, verdict)
    manifest, variants = Manifest(cache), []
    for key in names_in(cache.artifacts):
        if variant := cache.read_variant(key):
            variants.append(variant)
        elif names_in(cache.artifacts / key):
            verdict.problems.append(f"artifacts/{key}/{VARIANT_FILE}: missing or damaged. Extract again.")
    contents = {variant: sorted(cache.contents(variant)) for variant in variants}
    with progress("Verifying", sum(map(len, contents.values())), "artifacts") as advance:
        for variant in variants:
            damaged = set(set_aside_in(cache.folder(variant)))
            for content in contents[variant]:
                if not _is_sound(cache, variant, content):
                    damaged.add(_put_away(cache, cache.path(variant, content)))
                verdict.checked += 1
                advance(1)
            verdict.problems += _name_damage(
                manifest, variant, {path.name.partition(".")[0] for path in damaged}
            )
    _check_captions(cache, verdict)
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


def _name_damage(manifest: Manifest, variant: Variant, contents: set[str]) -> list[str]:
    if variant.kind == "transitions":
        return [
            f"{variant.label}, batch {each}: damaged. Extract with --transitions."
            for each in sorted(contents)
        ]
    ids = defaultdict(list)  # of a file that no video needs, nothing is said
    for video_id, content in sorted(manifest.members(variant).items()):
        if content in contents:
            ids[content].append(video_id)
    advice = "Import it again." if variant.kind == "imported" else "Extract again."
    return [f"{variant.label} of {listed(names)}: damaged. {advice}" for names in ids.values()]


def _check_manifests(cache: Cache, verdict: Verdict) -> None:
    damaged = set_aside_in(cache.manifests)
    for path in Manifest(cache).files():
        lines = path.read_bytes().split(b"\n")[:-1]  # a kill may have cut the last one short
        if len(sound := sound_lines(lines)) < len(lines):
            with suppress(CacheError):
                cache.write(cache.manifests / log_name(0, ".jsonl"), b"".join(line + b"\n" for line in sound))
            damaged.append(_put_away(cache, path))
    verdict.problems += [
        f"manifests/{path.name}: lost some entries. Extract or import again." for path in damaged
    ]


def _check_captions(cache: Cache, verdict: Verdict) -> None:
    damaged = set_aside_in(cache.captions)
    for path in caption_files(cache):
        try:
            read_changes(path)
        except CacheError:
            damaged.append(_put_away(cache, path))
    verdict.problems += [f"captions/{path.name}: damaged. Give the caption files again." for path in damaged]
