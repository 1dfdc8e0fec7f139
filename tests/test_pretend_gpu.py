"""The pretended GPU must itself refuse and count what CUDA would."""

import pytest
import torch

from support.pretend_gpu import pretend_gpu


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there, here: there + here,
        lambda there, here: torch.cat([there[1:].exp(), here]),
        lambda there, here: here[there.long()],
        lambda there, here: there.index_select(0, here.long()),
        lambda there, here: torch.nn.Linear(2, 2)(there),
        lambda there, here: torch.nn.Linear(2, 2).to("cuda:0")(here),
        lambda there, here: there.numpy(),
    ],
)
def test_devices_cannot_be_mixed(mistake):
    with pretend_gpu(), pytest.raises((RuntimeError, TypeError), match="cuda:0"):
        mistake(torch.ones(2, device="cuda"), torch.ones(2))


def test_reads_and_plain_copies_are_counted_and_nothing_else():
    with pretend_gpu() as gpu:
        there = torch.ones(2).to("cuda", non_blocking=True)
        assert (there * torch.tensor(2.0)).sum().device.type == "cuda" and not gpu.syncs
        (
            there.tolist(),
            there[there > 0],
            bool(there[0]),
            there.cpu().numpy(),
            torch.tensor([1], device="cuda"),
        )
        assert gpu.syncs.total() == 5
