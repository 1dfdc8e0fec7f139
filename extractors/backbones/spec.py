"""What is known of a backbone without loading it. Imports without torch."""

from dataclasses import dataclass
from typing import Literal

from ...artifacts.own_code import OwnClass
from ..weights.files import HubFile, WebFile

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Preprocessing:
    """From a frame to a network's input: resize, crop the centre, then (pixel - mean) / std, on 0-255."""

    resize: int | tuple[int, int]  # the short side, or height and width
    crop: tuple[int, int]  # height, width
    interpolation: Literal["bilinear", "bicubic"]
    mean: Triple  # in the order of `channels`
    std: Triple
    channels: Literal["RGB", "BGR"] = "RGB"
    antialias: bool = True


@dataclass(frozen=True)
class Window:
    """The frames around a sample that make one input. A frame backbone's is the sample alone."""

    length: int = 1
    step: int = 1

    @property
    def offsets(self) -> range:
        """Counted from the sample, which stands at position `length // 2`."""
        first = -(self.length // 2) * self.step
        return range(first, first + self.length * self.step, self.step)


@dataclass(frozen=True)
class BackboneSpec:
    """One line of the table. None stands for what only the built network can say."""

    name: str
    family: str  # the module in families/ whose `build(spec, checkpoint)` makes the network
    architecture: str
    layer: str
    width: int | None
    preprocessing: Preprocessing | None
    source: HubFile | WebFile | None
    memory_megabytes: int  # its peak in a worker, beyond torch itself
    window: Window = Window()
    has_maps: bool = False
    has_int8: bool = False
    extra: str | None = None  # the optional dependency that it needs, named like its module
    pixels: int | None = None  # a timm model's input size, where the user chose one
    code: OwnClass | None = None  # a user's own class

    @property
    def kind(self) -> Literal["frame", "clip"]:
        return "frame" if self.window.length == 1 else "clip"


def to_pixels(values: tuple[float, ...]) -> Triple:
    """Put a mean or a deviation that is published for the 0-1 scale on the 0-255 one."""
    red, green, blue = (round(255 * value, 6) for value in values)
    return red, green, blue


def advice(spec: BackboneSpec, source: HubFile | WebFile | None = None) -> str:
    """The sentence that ends every error about weights."""
    if spec.code:
        return f"--weights {spec.name}=FILE takes the state_dict() of {spec.code}."
    source = source or spec.source
    url = source.url if source else f"https://huggingface.co/timm/{spec.architecture}"
    return f"Get the file from {url} and give it with --weights {spec.name}=FILE."
