import pytest
import torch
from transformers import SiglipVisionConfig
from transformers.models.siglip.modeling_siglip import SiglipMLP

from vidcap.artifacts import packed


@pytest.fixture(autouse=True, params=["present", "gone"])
def private_operators(request, monkeypatch):
    """Every test here runs with them and without."""
    monkeypatch.setattr(packed, "available", packed.available.__wrapped__)
    if request.param == "gone":
        monkeypatch.setattr(packed, "_operators", None)


@pytest.mark.parametrize("activation", ["gelu_pytorch_tanh", "relu"])
def test_packed_layers_give_the_plain_result_with_or_without_the_private_operators(activation):
    torch.manual_seed(0)
    block = SiglipMLP(SiglipVisionConfig(hidden_size=24, intermediate_size=40, hidden_act=activation))
    block.fc1.requires_grad_(False)
    expected = block(inputs := 3 * torch.randn(2, 7, 24))
    packed.pack_dense_layers(block, 5)
    torch.testing.assert_close(block(inputs), expected)
    assert type(block.fc2) is torch.nn.Linear, "what is trained is left alone"
    assert (type(block.fc1) is torch.nn.Linear) != packed.available(torch.float32)


@pytest.mark.parametrize("rows", [1, 5, 30])
def test_an_adding_product_has_the_layers_values_and_gradients_but_leaves_its_weights_alone(rows):
    torch.manual_seed(rows)
    layer = torch.nn.Linear(23, 40, bias=False)
    both = addend, wide = torch.randn(rows, 40, requires_grad=True), torch.randn(rows, 46, requires_grad=True)
    expected = (addend + layer(wide[:, ::2])).square()
    found = packed.adding_product(layer, 5, torch.float32)(addend, wide[:, ::2]).square()
    found.sum().backward()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close((addend.grad, wide.grad), torch.autograd.grad(expected.sum(), both))
    assert layer.weight.grad is None
