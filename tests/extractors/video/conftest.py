from importlib.util import find_spec

import pytest


@pytest.fixture(params=["pyav", "decord"])
def decoder(request):
    if request.param == "decord" and find_spec("decord") is None:
        pytest.skip("decord is not installed")
    return request.param
