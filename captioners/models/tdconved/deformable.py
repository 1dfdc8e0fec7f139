"""TDConvED's encoder block: a temporal convolution whose taps move."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...layers.dropout import Dropout


def sample_at(states: Tensor, positions: Tensor) -> Tensor:
    """Read a sequence at fractional positions, as zero outside it (TDConvED, eq. 5).

    states: (videos, rows, width). positions: (videos, samples), in rows.
    Returns (videos, samples, width).
    """
    # Written as max(0, 1 - |s - position|), the weights have kinks at whole positions, where every
    # offset starts, and autograd's slope there is no neighbour's. This form gives the slope to the right.
    below = positions.floor()[..., None]
    fraction = positions[..., None] - below
    grid = torch.arange(states.shape[1], device=states.device)
    return ((grid == below) * (1 - fraction) + (grid == below + 1) * fraction) @ states


class DeformableBlock(nn.Module):
    """Equations 3 to 7."""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.kernel = kernel
        self.dropout = Dropout(dropout)
        self.offset = nn.Linear(kernel * width, kernel)  # W_f, b_f
        self.mix = nn.Linear(kernel * width, 2 * width)  # W_d, b_d
        nn.init.zeros_(self.offset.weight)
        nn.init.zeros_(self.offset.bias)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """states: (videos, rows, width). Returns the same shape, and offsets (videos, rows, kernel)."""
        videos, rows, _ = states.shape
        reach = self.kernel // 2
        padded = F.pad(states, (0, 0, reach, reach))
        offsets = self.offset(torch.cat([padded[:, n : n + rows] for n in range(self.kernel)], -1))
        # Float32 taps lift the sum out of bfloat16, which cannot tell row 20 from row 20.05.
        taps = torch.arange(-reach, rows + reach, device=states.device).float().unfold(0, self.kernel, 1)
        samples = sample_at(self.dropout(states), (taps + offsets).flatten(1))
        return states + F.glu(self.mix(samples.view(videos, rows, -1))), offsets
