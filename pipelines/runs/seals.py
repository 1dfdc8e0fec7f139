"""JSON that carries its own checksum, so that an edit or damage is noticed. The first release's has none."""

import json
from collections.abc import Mapping
from typing import Any

from ...artifacts.files import digest

_KEY = "checksum"


def sealed(values: Mapping[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in values.items() if name != _KEY}
    return rest | {_KEY: digest(json.dumps(rest).encode())[:16]}


def is_as_sealed(values: Mapping[str, Any]) -> bool:
    return _KEY not in values or sealed(values)[_KEY] == values[_KEY]
