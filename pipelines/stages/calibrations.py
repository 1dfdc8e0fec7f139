"""Where a cache keeps int8 calibrations: by the hash of their bytes, with a pointer for each backbone."""

from pathlib import Path

from ...artifacts.cache import Cache
from ...artifacts.errors import CacheError
from ...artifacts.files import digest
from ...extractors.backbones.table import BACKBONE_VERSION
from ...extractors.weights.files import Weights


def _pointer(cache: Cache, name: str, weights: Weights) -> Path:
    return cache.calibrations / f"{digest(f'{name} {weights.sha256} {BACKBONE_VERSION}'.encode())[:16]}.txt"


def store_calibration(cache: Cache, calibration: bytes) -> None:
    cache.write(cache.calibrations / f"{digest(calibration)}.bin", calibration)


def read_calibration(cache: Cache, sha256: str) -> bytes:
    path = cache.calibrations / f"{Path(sha256).name}.bin"
    if not path.is_file() or digest(calibration := path.read_bytes()) != sha256:
        raise CacheError(f"{path} is missing or damaged. Run `vidcap-cache verify`, then extract again.")
    return calibration


def adopt_calibration(cache: Cache, name: str, weights: Weights, calibration: bytes) -> None:
    """Make it the backbone's, unless another run was first: all shards must use the same one."""
    store_calibration(cache, calibration)
    cache.write(_pointer(cache, name, weights), digest(calibration).encode(), replace=False)


def adopted_calibration(cache: Cache, name: str, weights: Weights) -> bytes | None:
    pointer = _pointer(cache, name, weights)
    return read_calibration(cache, pointer.read_text("latin-1")) if pointer.is_file() else None


def damaged_calibrations(cache: Cache) -> list[Path]:
    """Calibrations that do not match their names, and the pointers that lead to no sound one."""
    files = sorted(cache.calibrations.glob("*.bin"))
    sound = {path.stem for path in files if digest(path.read_bytes()) == path.stem}
    pointers = [
        path for path in sorted(cache.calibrations.glob("*.txt")) if path.read_text("latin-1") not in sound
    ]
    return [path for path in files if path.stem not in sound] + pointers
