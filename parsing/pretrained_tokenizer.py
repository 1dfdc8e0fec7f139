"""A pretrained language model's own tokenizer, which spells any text in any script."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, cast

from ..artifacts.pretrained import TOKENIZER, reading
from .tokenizers import SpecialTokens, Tokenizer


class PretrainedTokenizer(Tokenizer):
    """SmolVLM2's. It learns nothing from the captions, so a run saves nothing of it. Begin with `at`."""

    folder: ClassVar[Path]

    @classmethod
    def at(cls, folder: Path) -> type[Self]:
        """The class for the model in this folder."""
        return cast(type[Self], type(cls.__name__, (cls,), {"folder": folder}))

    def __init__(self) -> None:
        import tokenizers

        with reading(self.folder / TOKENIZER) as path:
            self._pieces = tokenizers.Tokenizer.from_str(path.read_text("utf-8"))
            self.marks = {each.content: id_ for id_, each in self._pieces.get_added_tokens_decoder().items()}
            start, end = self.marks["<|im_start|>"], self.marks["<end_of_utterance>"]
        self.special = SpecialTokens(start, start, end, tuple(sorted(set(self.marks.values()) - {end})))
        self._pieces.encode_special_tokens = True  # "<image>" in a user's text is spelled like any word
        self._pieces.no_truncation()
        self._pieces.no_padding()

    @classmethod
    def fit(cls, captions: Sequence[str], min_count: int | None) -> Self:
        return cls()

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        return cls()

    def to_json(self) -> str:
        return f"the pretrained model's {TOKENIZER}"

    def __len__(self) -> int:
        return self._pieces.get_vocab_size()

    def spell(self, text: str) -> list[int]:
        """The ids of just this text, none of them special."""
        return self._pieces.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids

    def encode(self, caption: str) -> list[int]:
        return self.spell(f" {caption.strip()}")  # as the model's answers begin

    def decode(self, ids: Sequence[int]) -> str:
        return self._pieces.decode(list(ids)).strip()

    def ending_in(self, *endings: str) -> list[int]:
        """The ids whose text has one of these endings."""
        texts = self._pieces.decode_batch([[id_] for id_ in range(len(self))])
        return [id_ for id_, text in enumerate(texts) if text.endswith(endings)]
