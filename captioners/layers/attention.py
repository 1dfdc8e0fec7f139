"""Additive attention over the rows of a video."""

import torch
from torch import Tensor, nn


class TemporalAttention(nn.Module):
    """TDConvED, equations 9 and 10."""

    def __init__(self, width: int, attention_width: int) -> None:
        super().__init__()
        self.key = nn.Linear(width, attention_width)  # W_z, b_a: applied once a video, by the caller
        self.query = nn.Linear(width, attention_width, bias=False)  # W_h
        self.score = nn.Linear(attention_width, 1, bias=False)  # W_a

    def forward(self, states: Tensor, video: Tensor, keys: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """State n, of (states, width), attends to `frames[video[n]]`, of (videos, rows, width).

        Returns the attended features (states, width) and the weights (states, rows).
        """
        attend = self.by_video if states.device.type == "cpu" else self.all_at_once
        return attend(self.query(states), video, keys, frames)

    def all_at_once(
        self, queries: Tensor, video: Tensor, keys: Tensor, frames: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Few, large operations, as a GPU likes them."""
        weights = self._weights(queries, keys[video])
        return (weights[:, None] @ frames[video]).squeeze(1), weights

    def by_video(self, queries: Tensor, video: Tensor, keys: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The same with no copy of a video for each word, in pieces that fit a CPU's cache."""
        order = video.argsort(stable=True)
        groups = queries.index_select(0, order).split(video.bincount(minlength=len(keys)).tolist())
        attended, weights = [], []
        for group, its_keys, its_frames in zip(groups, keys.unbind(), frames.unbind(), strict=True):
            if len(group):
                weights.append(self._weights(group, its_keys))
                attended.append(weights[-1] @ its_frames)
        back = order.argsort()
        return torch.cat(attended).index_select(0, back), torch.cat(weights).index_select(0, back)

    def _weights(self, queries: Tensor, keys: Tensor) -> Tensor:
        # tanh(x) = 2 sigmoid(2x) - 1, and the softmax ignores the constant. The sigmoid is much the quicker.
        hidden = torch.add(2 * queries[:, None], keys, alpha=2).sigmoid_()
        return (hidden @ (2 * self.score.weight[0])).softmax(-1)
