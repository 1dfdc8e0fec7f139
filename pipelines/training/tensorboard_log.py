"""A run's epochs as TensorBoard scalars."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...captioners.training.epochs import Epoch


@contextmanager
def tensorboard_log(folder: Path, history: Sequence[Epoch]) -> Iterator[Callable[[Epoch], None]]:
    """Starts again from `history`, so that a resumed or replaced run shows each epoch once."""
    from torch.utils.tensorboard.writer import SummaryWriter

    for earlier in folder.glob("events.out.tfevents.*.vidcap"):
        earlier.unlink()
    with SummaryWriter(str(folder.absolute()), filename_suffix=".vidcap") as writer:

        def log(epoch: Epoch) -> None:
            scalars = {
                "train/loss": epoch.train_loss,
                "train/captions_per_second": epoch.captions_per_second,
                "val/loss": epoch.val_loss,
                "val/CIDEr": epoch.val_cider,
                **{f"figures/{name}": value for name, value in epoch.figures.items()},
            }
            for name, value in scalars.items():
                if value is not None:
                    writer.add_scalar(name, value, epoch.number)
            writer.flush()

        for epoch in history:
            log(epoch)
        yield log
