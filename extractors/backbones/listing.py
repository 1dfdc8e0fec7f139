"""What `--list-features` shows. Needs no torch and no network."""

from ..weights.download import on_disk
from .spec import BackboneSpec
from .table import BACKBONES, TIMM_PREFIX


def feature_lines() -> list[str]:
    """A table with a header and a line for each backbone."""
    rows = [
        ("name", "width", "layer", "input", "on disk", "weights"),
        *(_row(spec) for spec in BACKBONES.values()),
        (f"{TIMM_PREFIX}NAME", "its own", "pooled", "its own", "-", "https://huggingface.co/timm"),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _row(spec: BackboneSpec) -> tuple[str, ...]:
    if spec.hears:
        return spec.name, str(spec.width), spec.layer, "sound", "-", "none needed"
    assert spec.preprocessing is not None and spec.source is not None
    size = "x".join(map(str, spec.preprocessing.crop))
    if spec.kind == "clip":
        size += f", {spec.window.length} frames"
        size += f" {spec.window.step} apart" if spec.window.step > 1 else ""
    return (
        spec.name,
        str(spec.width),
        spec.layer,
        size,
        "yes" if on_disk(spec.source) else "no",
        spec.source.url,
    )
