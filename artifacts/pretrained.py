"""A model's folder as the Hugging Face Hub lays it out. Only its JSON and its safetensors files are read.

transformers' `from_pretrained` is not used, since a config.json can make it fetch and run code.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from .errors import InputError, require

CONFIG, TOKENIZER = "config.json", "tokenizer.json"
Module = TypeVar("Module")


def model_files(folder: Path) -> list[Path]:
    """All that is read of the folder, and so all that its hash covers."""
    weights = sorted(folder.glob("model*.safetensors"))
    files = [folder / CONFIG, folder / TOKENIZER, *(weights or [folder / "model.safetensors"])]
    lacking = [file.name for file in files if not file.is_file()]
    require(not lacking, f"{folder} is not a whole model: it lacks {' and '.join(lacking)}.")
    return files


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except Exception as error:  # each library, and each place of damage, has its own class
        cause = str(error).strip().splitlines()[-1].strip()[:200] if str(error).strip() else repr(error)
        raise InputError(f"{path} cannot be used ({cause}). Fetch the model again.") from error


def smolvlm_config(folder: Path) -> Any:
    from transformers import SmolVLMConfig

    # Its own padding id lies outside the vocabulary, which would be a warning at every start.
    return read_config(folder, SmolVLMConfig, pad_token_id=None)


def read_config(folder: Path, kind: Any, **overrides: Any) -> Any:
    """`kind` is transformers' class for a model with a vision part and a text part."""
    with reading(folder / CONFIG) as path:
        values = json.loads(path.read_bytes())
        if (found := values.get("model_type")) != kind.model_type:
            raise ValueError(f"its model_type is {found}, not {kind.model_type}")
        # Nothing reads these two, and SigLIP's defaults would be a warning at every start.
        text = values["text_config"] | {"bos_token_id": None, "eos_token_id": None}
        config = kind(**values | {"text_config": text} | overrides)
    for each in (config, config.vision_config, config.text_config):
        each._attn_implementation = "sdpa"  # the file may name a kernel on the Hub instead
    return config


def row_width(config: Any) -> int:
    """Of a frame's tokens, end to end."""
    side = config.vision_config.image_size // config.vision_config.patch_size // config.scale_factor
    return side**2 * config.text_config.hidden_size


def load_part(folder: Path, prefix: str, build: Callable[[], Module]) -> Module:
    """Build a module, frozen, with every weight from the tensors whose names start with `prefix`."""
    import torch
    from safetensors import safe_open

    tensors = {}
    for file in model_files(folder)[2:]:
        with reading(file), safe_open(file, "pt") as opened:
            for name in filter(lambda name: name.startswith(prefix), opened.keys()):
                # A copy, since a mapped file that is replaced would change the weights, or crash us.
                tensors[name.removeprefix(prefix)] = opened.get_tensor(name).to(torch.float32, copy=True)
    with reading(folder):
        with torch.device("meta"):
            module: Any = build()
        module.load_state_dict(tensors, assign=True)
    return module.requires_grad_(False)
