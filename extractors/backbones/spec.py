"""What is known of a backbone without loading it. Imports without torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ...artifacts.own_code import OwnClass
from ..weights.files import HubFolder, Published

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Preprocessing:
    """From a frame to a network's input: resize, crop the centre, then (pixel - mean) / std, on 0-255."""

    resize: int | tuple[int, int]  # the short side, or height and width
    crop: tuple[int, int]  # height, width
    interpolation: Literal["bilinear", "bicubic", "lanczos"]
    mean: Triple  # in the order of `channels`
    std: Triple
    channels: Literal["RGB", "BGR"] = "RGB"
    antialias: bool = True
    first_long_side: int | None = None  # the whole frame is scaled to this before `resize`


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
    source: Published | None
    memory_megabytes: int  # its peak in a worker, beyond torch itself
    window: Window = Window()
    has_maps: bool = False
    has_int8: bool = False
    extra: str | None = None  # the optional dependency that it needs, named like its module
    pixels: int | None = None  # a timm model's input size, where the user chose one
    code: OwnClass | None = None  # a user's own class
    sampling: Mapping[str, Any] = field(default_factory=dict, hash=False)  # defaults, over [sampling]'s
    dtype: Literal["float32", "float16"] = "float32"  # of its rows in the cache
    language_megabytes: int = 0  # of the language model that reads its rows, if its folder holds one
    hears: bool = False  # its rows are of the sound, and it has no network and no weights

    @property
    def has_folder(self) -> bool:
        """Whether its weights are a model's whole folder, and not one file."""
        return isinstance(self.source, HubFolder)

    @property
    def kind(self) -> Literal["frame", "clip"]:
        return "frame" if self.window.length == 1 else "clip"


def to_pixels(values: tuple[float, ...]) -> Triple:
    """Put a mean or a deviation that is published for the 0-1 scale on the 0-255 one."""
    red, green, blue = (round(255 * value, 6) for value in values)
    return red, green, blue


def advice(spec: BackboneSpec, source: Published | None = None) -> str:
    """The sentence that ends every error about weights."""
    if spec.code:
        return f"--weights {spec.name}=FILE takes the state_dict() of {spec.code}."
    source = source or spec.source
    url = source.url if source else f"https://huggingface.co/timm/{spec.architecture}"
    what, place = ("folder", "DIR") if spec.has_folder else ("file", "FILE")
    return f"Get the {what} from {url} and give it with --weights {spec.name}={place}."
