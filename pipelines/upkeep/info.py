"""What a cache holds."""

from collections import Counter
from contextlib import suppress
from typing import Any

from ...artifacts.cache import FORMAT, Cache
from ...artifacts.manifests import Manifest
from ...artifacts.variants import Variant
from ...parsing.wording import counted, listed
from ..console import size
from ..dataset.cached_captions import view
from ..extraction.summary import Summary, cause_lines, summary_lines
from ..stages.table import title


def describe_cache(cache: Cache) -> dict[str, Any]:
    """The output of `vidcap-cache info --json`."""
    manifest = Manifest(cache)
    videos, pending = {}, []
    for video_id in manifest.ids():
        if video_id not in manifest.videos:
            videos[video_id] = {"status": "ok", "cause": None, "path": None}
        elif outcome := manifest.outcome(video_id):
            path = manifest.videos[video_id].path
            videos[video_id] = {"status": outcome.status, "cause": outcome.explanation or None, "path": path}
        else:
            pending.append(video_id)
    seen = view(manifest, strict=False)
    return {
        "format": FORMAT,
        "videos": videos,
        "pending": pending,
        "captions": {"videos": len(seen.captions), "sentences": sum(map(len, seen.captions.values()))},
        "splits": dict(sorted(Counter(seen.splits.values()).items())),
        "variants": [_describe_variant(manifest, variant) for variant in cache.variants()],
        "last_extraction": dict(sorted(manifest.runs.items())),
    }


def _describe_variant(manifest: Manifest, variant: Variant) -> dict[str, Any]:
    stored_bytes = 0
    for content in manifest.cache.contents(variant):
        with suppress(FileNotFoundError):
            stored_bytes += manifest.cache.path(variant, content).stat().st_size
    return {
        "name": variant.label,
        "kind": variant.kind,
        "videos": None if variant.kind == "transitions" else len(manifest.stored(variant)),
        "bytes": stored_bytes,
        "settings": variant.settings,
    }


def info_lines(about: dict[str, Any]) -> list[str]:
    statuses = Counter(video["status"] for video in about["videos"].values())
    captions, pending = about["captions"], about["pending"]
    lines = [f"Videos: {', '.join(f'{statuses[name]:,} {name}' for name in ('ok', 'damaged', 'failed'))}"]
    if pending:
        lines.append(f"Not extracted yet ({len(pending):,}): {listed(pending)}")
    lines.append(
        f"Captions: {counted(captions['sentences'], 'sentence')} of {counted(captions['videos'], 'video')}"
    )
    lines.append(
        f"Splits: {', '.join(f'{n:,} {name}' for name, n in about['splits'].items()) or 'none given'}"
    )
    lines += ["Variants:"] * bool(about["variants"])
    for variant in about["variants"]:
        facts = [title(variant["kind"]), *_highlights(variant["settings"])]
        facts += [] if variant["videos"] is None else [counted(variant["videos"], "video")]
        lines.append(f"  {variant['name']}  {', '.join(facts)}, {size(variant['bytes'])}")
    for status in ("damaged", "failed"):
        causes = {id_: video["cause"] for id_, video in about["videos"].items() if video["status"] == status}
        lines += cause_lines(status.capitalize(), causes)
    for shard, summary in about["last_extraction"].items():
        lines.append("Last extraction:" if shard == "0/1" else f"Last extraction of shard {shard}:")
        lines += [f"  {line}" for line in summary_lines(Summary(**summary), causes=False)]
    return lines


def _highlights(settings: dict[str, Any]) -> list[str]:
    facts = [f"{name} {value}" for name, value in settings.get("sampling", {}).items()]
    facts += [f"precision {settings['network']['precision']}"] if "network" in settings else []
    return facts + ([f"width {settings['width']}"] if "width" in settings else [])
