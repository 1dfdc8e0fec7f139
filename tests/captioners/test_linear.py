import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from vidcap.captioners.layers import linear

pytestmark = pytest.mark.skipif(
    not torch.backends.mkldnn.is_available() or not torch.backends.mkl.is_available(), reason="x86-64 only"
)


@pytest.fixture(autouse=True)
def _always_onednn(monkeypatch):
    monkeypatch.setattr(linear, "_prefers_onednn", lambda: True)
    monkeypatch.setattr(linear, "_LEAST_WORK", 1)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 9), (70, 9), (3, 5, 9), (9,), (0, 9)])
@pytest.mark.parametrize("width", [1, 33])
def test_outputs_and_gradients_are_torchs(shape, bias, width):
    torch.manual_seed(0)
    layer, stored = linear.Linear(9, width, bias), torch.randn(shape[::-1], requires_grad=True)
    inputs = stored.permute(*reversed(range(len(shape))))  # not contiguous
    results = []
    for outputs in (layer(inputs), F.linear(inputs, layer.weight, layer.bias)):
        total = outputs.sin().sum() + outputs.sum()
        results.append([outputs, *torch.autograd.grad(total, [stored, *layer.parameters()])])
    assert_close(*results, atol=1e-4, rtol=1e-4)


def test_other_precisions_are_left_to_torch():
    layer, inputs = linear.Linear(4, 3), torch.ones(2, 4)
    assert "OneDnn" in layer(inputs).grad_fn.next_functions[0][0].name()
    with torch.autocast("cpu", torch.bfloat16):
        assert layer(inputs).dtype == torch.bfloat16
    assert layer.double()(inputs.double()).dtype == torch.float64
