"""Frozen weights, such as a pretrained model's: a run names them by a hash, and holds only the rest."""

from collections.abc import Mapping

from torch import Tensor, nn

from ..artifacts.errors import InputError, require
from ..artifacts.files import tensors_sha256


def frozen_weights(model: nn.Module) -> dict[str, Tensor]:
    return {
        name: each for name, each in model.named_parameters(remove_duplicate=False) if not each.requires_grad
    }


def frozen_sha256(left_out: Mapping[str, Tensor]) -> str | None:
    return tensors_sha256(left_out) if left_out else None


def load_weights(model: nn.Module, saved: Mapping[str, Tensor], sha256: str | None) -> None:
    """Fill a new model with a run's weights. `sha256` is that of the frozen ones which the run left out."""
    left_out = {name: each for name, each in frozen_weights(model).items() if name not in saved}
    try:
        model.load_state_dict(left_out | dict(saved))
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()[:200]
        raise InputError(f"the run's weights do not fit the model in its run.json: {cause}") from error
    require(
        frozen_sha256(left_out) == sha256,
        "the model's frozen weights are not those that the run was trained with. "
        "Its constructor must load the same ones each time.",
    )
