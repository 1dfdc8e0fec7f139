"""`--like`: extracting new videos as a run's inputs, or a cache's variants, were made."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...artifacts.cache import MARKER, Cache
from ...artifacts.errors import require
from ...artifacts.own_code import Choice, name_of
from ...artifacts.variants import Variant, newest
from ...extractors.video.settings import Sampling, check_decoder
from ...parsing.wording import counted, listed
from ..console import warn
from ..runs.description import named_again
from ..runs.folder import RunFolder
from ..runs.weights import WeightFinder
from ..stages.calibrations import read_calibration, store_calibration
from ..stages.keys import outdated_sections, settings_of
from ..stages.table import STAGES
from .job import Network
from .request import Request, WeightFiles


class LikeRequest(Request):
    """`classes` are the user's own backbones, which neither a run nor a cache ever loads by itself."""

    def __init__(
        self, like: Path, classes: Sequence[Choice], sections: Mapping[str, Any], *, local: bool
    ) -> None:
        self._cache = Cache.open(like) if (like / MARKER).is_file() else None
        if self._cache:
            variants, self.has_transitions = (
                newest(self._cache.variants(*STAGES)),
                bool(self._cache.variants("transitions")),
            )
            hashes = {each.settings.get("network", {}).get("calibration") for each in variants} - {None}
            self._calibrations = [read_calibration(self._cache, each) for each in hashes]
        else:
            spec, self.has_transitions = RunFolder(like).read_inputs()
            variants, self._calibrations = (
                [each for each in spec.variants if each.kind in STAGES],
                spec.calibrations,
            )
        require(
            bool(variants), f"{like} has no features that vidcap can extract. Imported ones must be imported."
        )
        self._variants = list(dict.fromkeys(each for variant in variants for each in variant.lineage))
        outdated = sorted({name for each in self._variants for name in outdated_sections(each)})
        require(not outdated, f"{like} was made by another version of these stages: {', '.join(outdated)}.")
        self._backbones = {
            each: named_again(each.name, each.code, classes, "--features", "Use the file as it was.")
            if each.code
            else each.name
            for each in self._variants
            if STAGES[each.kind].backbone
        }
        unused = [name_of(each) for each in classes if each not in self._backbones.values()]
        require(
            not unused, f"{like} has no features of {listed(unused)}, so --features cannot go with --like."
        )
        for variant in self._variants:
            check_decoder(settings_of(variant)["decode"])
        wanted = [(variant.kind, backbone) for variant, backbone in self._backbones.items()]
        super().__init__(wanted, sections, lambda backbone: Sampling(), local=local)

    def fetch(self, files: WeightFiles, cache: Cache) -> None:
        finder = WeightFinder(files, (self._cache or cache).root if self._cache or cache.exists() else None)
        finder.check_names(list(self._backbones))
        networks = {
            variant: Network(each, finder.find(variant, each)) for variant, each in self._backbones.items()
        }
        self.networks = {variant.label: network for variant, network in networks.items()}
        hints = {
            variant: {"weights": each.weights.path}
            for variant, each in networks.items()
            if variant.name in files
        }
        self._variants = [replace(each, hints=hints.get(each, each.hints)) for each in self._variants]

    def variants(self, cache: Cache) -> list[Variant]:
        for calibration in self._calibrations:
            store_calibration(cache, calibration)
        return self._variants


def warn_of_gaps(cache: Cache, contents: Mapping[str, str | None], made: Sequence[Variant]) -> None:
    """Name the cache's other features that these videos lack, since training would leave them out."""
    for variant in newest(cache.variants("features", "tdd")):
        stored = cache.contents(variant)
        if variant not in made and (lacking := [id_ for id_, each in contents.items() if each not in stored]):
            command = shlex.join(["vidcap-extract", "--cache", str(cache.root), "--like", str(cache.root)])
            warn(
                f"warning: the cache has {variant.label}, but not of {counted(len(lacking), 'video')} "
                f"({listed(lacking)}). To add it, run `{command}`."
            )
