"""Reading batches ahead, and padding bfloat16 products."""

import threading

import numpy as np
import pytest
import torch

from vidcap.artifacts.errors import InputError
from vidcap.captioners.layers.padding import few_shapes, padded
from vidcap.captioners.loader import VideoLoader


class Watched(dict):
    def __init__(self, count):
        super().__init__({str(at): np.full((1, 1), at, np.float32) for at in range(count)})
        self.read = {each: threading.Event() for each in self}

    def __getitem__(self, video_id):
        self.read[video_id].set()
        return super().__getitem__(video_id)


def test_batches_come_in_order_and_are_read_a_little_ahead():
    features = Watched(9)
    features["7"][:] = np.nan
    features.read["7"].clear()
    coming = VideoLoader([features], None, rows=1, memory_bytes=0).ahead([each] for each in features)
    assert next(coming).features.item() == 0
    assert features.read["2"].wait(10) and not features.read["3"].is_set()
    assert [next(coming).features.item() for _ in range(6)] == [1, 2, 3, 4, 5, 6]
    with pytest.raises(InputError, match='"7" hold NaN'):
        next(coming)


def test_padding_leaves_few_shapes_and_changes_no_result():
    lengths = {count: len(padded(torch.empty(count, 1))) for count in range(1, 1025)}
    assert len(set(lengths.values())) <= 32
    assert all(count <= length <= max(count + 15, count * 9 / 8) for count, length in lengths.items())
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(5, 3), torch.randn(3, 7, 5, requires_grad=True)

    def results(enabled):
        with few_shapes(layer, enabled):
            outputs = layer(inputs)
        return outputs, torch.autograd.grad(outputs.square().sum(), [inputs, *layer.parameters()])

    torch.testing.assert_close(results(True), results(False))
    assert "forward" not in vars(layer)
