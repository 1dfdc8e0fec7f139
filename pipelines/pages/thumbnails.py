"""A few small frames of a cache's video, as data addresses."""

import base64
import io
from collections.abc import Sequence

from PIL import Image

from ...artifacts.manifests import Video
from ...artifacts.stages import Frame, Timeline
from ...extractors.video.decode import decode
from ...extractors.video.settings import DecodeSettings
from ..sources.content import require_unchanged

_COUNT, _SIDE_PIXELS = 3, 240


def thumbnails(video: Video, settings: DecodeSettings) -> list[str]:
    """Raises `VideoError` unless the file is still what was extracted."""
    require_unchanged(video)
    stage = _Thumbnails()
    decode(video.source, [stage], settings)
    return stage.addresses


class _Thumbnails:
    def begin(self, timeline: Timeline) -> Sequence[int]:
        self.addresses: list[str] = []
        return sorted({(2 * part + 1) * timeline.frame_count // (2 * _COUNT) for part in range(_COUNT)})

    def feed(self, index: int, frame: Frame) -> None:
        image, jpeg = Image.fromarray(frame), io.BytesIO()
        image.thumbnail((_SIDE_PIXELS, _SIDE_PIXELS))
        image.save(jpeg, "JPEG", quality=80)
        self.addresses.append(f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}")
