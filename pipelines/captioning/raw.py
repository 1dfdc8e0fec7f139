"""A run's inputs for raw videos, made by the same workers that fill a cache, in a temporary one."""

import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError, require
from ...artifacts.manifests import Manifest
from ...artifacts.variants import Variant
from ...extractors.backbones.finding import find_weights
from ...extractors.backbones.loading import choose_precision
from ...extractors.backbones.settings import NetworkSettings
from ...extractors.backbones.table import backbone_spec
from ...extractors.devices import worker_devices
from ...extractors.video.settings import DecodeSettings, check_decoder
from ...extractors.weights.files import Weights
from ...trajectories.settings import TrackSettings
from ..arguments import PathLike, as_list
from ..config import ConfigSource, load_config
from ..console import note
from ..dataset.input_spec import recipe_calibrations, recipe_variants
from ..dataset.inputs import Inputs, VideoData
from ..extraction.networks import WeightFiles
from ..extraction.summary import Summary, cause_lines
from ..extraction.tasks import Job
from ..extraction.videos import VideoPlan
from ..sources.discovery import find_videos
from ..sources.inventory import Inventory
from ..sources.shards import Shard
from ..stages.calibrations import store_calibration
from ..stages.keys import outdated_stages, section
from ..workers.runner import Runner
from ..workers.settings import JobSettings


@dataclass(frozen=True)
class Failure:
    id: str
    cause: str


def decode_settings(recipe: Mapping[str, Any]) -> DecodeSettings:
    """Those that give the frames which the tracks, or else the features, were made from."""
    features, tdd = recipe_variants(recipe)
    variant = next((each for each in (tdd, *features) if each and each.kind != "imported"), None)
    return DecodeSettings(**section(variant, "decode")) if variant else DecodeSettings()


def describe(
    videos: PathLike | Iterable[PathLike],
    recipe: Mapping[str, Any],
    *,
    weights: WeightFiles | None = None,
    device: str | None = None,
    config: ConfigSource = None,
) -> Iterator[VideoData | Failure]:
    """Each video in order of id. Of `config`, only the limits and the `[job]` section count."""
    features, tdd = recipe_variants(recipe)
    if imported := [variant.name for variant in features if variant.kind == "imported"]:
        raise InputError(
            f"this run was trained on imported features ({', '.join(imported)}), which vidcap cannot compute "
            "from raw video. Import the new videos' features with `vidcap-cache import`, and use --cache."
        )
    variants = [*features, *([tdd.parent.parent, tdd.parent, tdd] if tdd else [])]
    settings = load_config(config)
    network = settings.section("network", NetworkSettings, device=device)
    found = find_videos(as_list(videos))
    for line in found.notes:
        note(line)
    _check(variants, network)
    files = _weights([variant for variant in variants if "network" in variant.settings], weights or {})
    with tempfile.TemporaryDirectory(prefix="vidcap-") as folder:
        cache = Cache(folder)
        cache.create()
        for calibration in recipe_calibrations(recipe):
            store_calibration(cache, calibration)
        limits = settings.section("decode", DecodeSettings), settings.section("tracking", TrackSettings)
        job = Job(secrets.token_hex(8), folder, settings.section("job", JobSettings), network, *limits, files)
        manifest, summary = Manifest(cache), Summary()
        inventory = Inventory(manifest, found.videos, Shard())
        with Runner(job) as runner:
            plan = VideoPlan(manifest, inventory.identify(), variants, runner, summary)
            if plan.waiting:
                runner.start([name for name, _ in files], [], len(plan.waiting))
                plan.run(inventory)
        for line in cause_lines("Damaged, and the recovered frames used", summary.damaged):
            note(line)
        inputs = Inputs(manifest, features, tdd)
        for id_ in inventory.ids:
            yield Failure(id_, summary.failed[id_]) if id_ in summary.failed else inputs.video(id_)


def _check(variants: list[Variant], network: NetworkSettings) -> None:
    for variant in variants:
        check_decoder(DecodeSettings(**section(variant, "decode")))
        if key := variant.settings.get("network"):
            choose_precision(
                backbone_spec(variant.name), key["precision"], worker_devices(network.device, 1)[0]
            )
    if stages := sorted({stage for variant in variants for stage in outdated_stages(variant)}):
        note(f"warning: the run's inputs came from another version of these stages: {', '.join(stages)}.")


def _weights(variants: list[Variant], files: WeightFiles) -> dict[tuple[str, str], Weights]:
    names = sorted({variant.name for variant in variants})
    for name in files:
        require(name in names, f"--weights names {name}, but the run's backbones are: {', '.join(names)}.")
    chosen = {}
    for variant in variants:
        name, sha256 = variant.name, variant.settings["network"]["weights"]
        weights = find_weights(name, Path(files[name]) if name in files else None)
        require(
            weights.sha256 == sha256,
            f"the run was trained on other weights of {name} than {weights.path}: their SHA-256 starts "
            f"{sha256[:8]}, not {weights.sha256[:8]}. Give that file with --weights {name}=FILE.",
        )
        chosen[name, sha256] = weights
    return chosen
