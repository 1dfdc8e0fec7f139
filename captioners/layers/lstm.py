"""An LSTM whose input may depend on its previous state, as it does under attention."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...artifacts.packed import adding_product
from .padding import padded


class Lstm(nn.Module):
    """Gates are in torch's order: input, forget, cell, output."""

    def __init__(self, input_width: int, context_width: int, width: int) -> None:
        super().__init__()
        self.inputs = nn.Linear(input_width, 4 * width)
        self.feedback = nn.Linear(width + context_width, 4 * width, bias=False)  # state, then context

    def step(
        self, inputs: Tensor, context: Tensor | None, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor]:
        """All are (sequences, their width). Returns the next hidden and cell states."""
        return _update(self.inputs(inputs) + self.feedback(_join(hidden, context)), cell)

    def unroll(
        self,
        inputs: Tensor,
        counts: Sequence[int],
        hidden: Tensor,
        cell: Tensor,
        context_at: Callable[[int, Tensor], Tensor] | None = None,
        parents: Sequence[Tensor] | None = None,
    ) -> tuple[list[Tensor], Tensor]:
        """Run sequences sorted by falling length, of which the first `counts[t]` reach step t.

        inputs: (sum of counts, input width), step by step. `context_at(t, previous hidden state)` gives
        (counts[t], context width). Returns each step's hidden states, and the last step's cells.
        With `parents`, the sequences are trees: step t continues the rows `parents[t]` of the step before.
        """
        fed: list[Tensor] = []
        known: Any = _FeedbackGradient.apply(self.inputs(inputs), self.feedback.weight, fed)
        add_feedback = adding_product(self.feedback, counts[0], known.dtype)
        states = []
        for step, gates in enumerate(known.split(list(counts))):
            if parents is None:
                hidden, cell = hidden[: len(gates)], cell[: len(gates)]
            else:
                hidden, cell = hidden.index_select(0, parents[step]), cell.index_select(0, parents[step])
            joined = _join(hidden, context_at(step, hidden) if context_at else None).to(gates.dtype)
            fed.append(joined.detach())
            hidden, cell = _update(add_feedback(gates, joined), cell)
            states.append(hidden)
        return states, cell


def _join(hidden: Tensor, context: Tensor | None) -> Tensor:
    return hidden if context is None else torch.cat([hidden, context], 1)


def _update(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    write, keep, new, show = gates.to(cell.dtype).chunk(4, 1)
    cell = keep.sigmoid() * cell + write.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell


class _FeedbackGradient(torch.autograd.Function):
    """Passes the gates through, and finds the feedback weights' gradient in one product over all steps.

    Left to itself, autograd would write and add up a matrix of 24 MB for every step.
    """

    @staticmethod
    def forward(ctx: Any, gates: Tensor, _weight: Tensor, fed: list[Tensor]) -> Tensor:
        ctx.fed = fed  # filled while the steps run
        return gates.view_as(gates)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (gates,) = gradients
        both = gates, torch.cat(ctx.fed)
        if gates.dtype == torch.bfloat16:
            both = tuple(map(padded, both))
        return gates, both[0].T @ both[1], None
