"""From a decoded frame to a network's input, as the weights' own preprocessing does it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...artifacts.stages import Frame
from .spec import Preprocessing

# Of a frame more elongated than this, only the centre is resized: the crop would drop the rest,
# and a strip 2 pixels high would grow to gigabytes first.
_LONGEST_RATIO = 8
_TORCH_HAS_LANCZOS = torch.__version__ >= "2.12"


def resize_and_crop(frame: Frame, preprocessing: Preprocessing, *, exact: bool = False) -> Tensor:
    """Return uint8 (height, width, 3), sharing no memory with `frame`. Sizes round as in torchvision.

    The image networks' own preprocessing is Pillow's, which `exact` uses. torch is several times faster,
    and rounds a few pixels in a thousand the other way: on a flat frame, a cosine of 0.9999.
    SmolVLM2's own is torch's Lanczos, which Pillow's replaces only in a torch that lacks it.
    """
    pillow = not _TORCH_HAS_LANCZOS if preprocessing.interpolation == "lanczos" else exact
    resize = _resize_with_pillow if pillow and preprocessing.antialias else _resize
    if long := preprocessing.first_long_side:
        height, width = frame.shape[:2]
        short = int(long / (width / height) if width >= height else long * (width / height))
        short = max(1, short + short % 2)
        frame = resize(frame, (short, long) if width >= height else (long, short), preprocessing).numpy()
    if isinstance(preprocessing.resize, int):
        limit = _LONGEST_RATIO * min(frame.shape[:2])
        top, left = (max(0, (side - limit) // 2) for side in frame.shape[:2])
        frame = frame[top : top + limit, left : left + limit]
        short = min(frame.shape[:2])
        height, width = (int(preprocessing.resize * side / short) for side in frame.shape[:2])
    else:
        height, width = preprocessing.resize
    crop_height, crop_width = preprocessing.crop
    top, left = round((height - crop_height) / 2), round((width - crop_width) / 2)
    resized = resize(frame, (height, width), preprocessing)
    return resized[top : top + crop_height, left : left + crop_width].clone()


def resize_whole(frame: Frame, preprocessing: Preprocessing) -> Tensor:
    """The uncropped frame at the network's input size, so that a map's cells cover all of it."""
    return _resize(frame, preprocessing.crop, preprocessing)


def normalise(pixels: Tensor, preprocessing: Preprocessing) -> Tensor:
    """uint8 RGB (batch, ..., 3) to float32 (batch, 3, ...), with the channels still last in memory."""
    if preprocessing.channels == "BGR":
        pixels = pixels.flip(-1)
    # Repeated along a row, so that the inner loop is long enough for vector instructions.
    width = pixels.shape[-2]
    mean = torch.tensor(preprocessing.mean, dtype=torch.float32, device=pixels.device).repeat(width, 1)
    std = torch.tensor(preprocessing.std, dtype=torch.float32, device=pixels.device).repeat(width, 1)
    return pixels.float().sub_(mean).div_(std).movedim(-1, 1)


def _resize(frame: Frame, size: tuple[int, int], preprocessing: Preprocessing) -> Tensor:
    # torch wants a writable array with positive strides, though it only reads it.
    image = torch.from_numpy(np.require(frame, requirements=["C", "W"]))[None].permute(0, 3, 1, 2)
    resized = functional.interpolate(
        image, size, mode=preprocessing.interpolation, antialias=preprocessing.antialias
    )
    return resized[0].permute(1, 2, 0)


def _resize_with_pillow(frame: Frame, size: tuple[int, int], preprocessing: Preprocessing) -> Tensor:
    from PIL import Image

    resampling = Image.Resampling[preprocessing.interpolation.upper()]
    return torch.from_numpy(np.array(Image.fromarray(frame).resize((size[1], size[0]), resampling)))
