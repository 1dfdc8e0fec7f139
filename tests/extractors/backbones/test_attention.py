"""The towers' attention in oneDNN, against its equation and against transformers' own."""

import pytest
import torch
from transformers import SiglipVisionConfig, SiglipVisionModel

from vidcap.artifacts import packed
from vidcap.extractors.backbones.runtime import attention


def needs(dtype):
    if not packed.available(dtype):
        pytest.skip(f"oneDNN has no {dtype} products here")


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.04)])
@pytest.mark.parametrize("highest", [0, 1, 20, 45, 47.5, 55, 58, 62, 70, 300])
def test_it_equals_the_equation_however_high_the_scores(dtype, tolerance, highest):
    """Two keys nearly tie for the highest score, which a levelled-off sigmoid would not tell apart."""
    needs(dtype)
    torch.manual_seed(0)
    queries, keys, values = torch.randn(3, 2, 19, 3, 16).transpose(2, 3)
    queries[..., 0], keys[..., 0] = 4, 0
    keys[:, :, :4, 0] = torch.tensor([1, 0.97, -1, -0.97]) * highest
    queries[..., 1], keys[..., 1] = 4, -200  # what all keys share changes nothing
    queries, keys, values = (each.to(dtype) for each in (queries, keys, values))
    expected = (queries.double() @ keys.double().mT / 4).softmax(3) @ values.double()
    torch.testing.assert_close(
        attention.attend(queries, keys, values).double(), expected, atol=tolerance, rtol=0
    )


@pytest.mark.parametrize("amd", [False, True])
def test_a_tower_gives_the_same_and_changes_only_on_amd(amd, monkeypatch):
    needs(torch.float32)
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 3}
    tower = SiglipVisionModel(SiglipVisionConfig(**sizes, image_size=48)).eval().requires_grad_(False)
    expected = tower(pixels := torch.randn(2, 3, 48, 48)).last_hidden_state
    calls, attend = [], attention.attend
    monkeypatch.setattr(attention, "is_amd_with_avx512", lambda: amd)
    monkeypatch.setattr(attention, "attend", lambda *given: calls.append(1) or attend(*given))
    attention.take_over_attention(tower, torch.float32)
    torch.testing.assert_close(tower(pixels).last_hidden_state, expected)
    assert len(calls) == 2 * amd
