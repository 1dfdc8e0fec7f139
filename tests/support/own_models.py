"""Users' classes that go further than the examples: a tokenizer of their own, and frozen weights."""

from dataclasses import dataclass

import torch
from torch import nn

from vidcap.captioners import Captioner, SpecialTokens, Tokenizer


class Letters(Tokenizer):
    """As in GPT-2, text starts at id 0, and the last id both starts, ends and pads a caption."""

    unit = "letter"

    def __init__(self, letters):
        self.letters = letters
        self.special = SpecialTokens(*[len(letters)] * 3)

    @classmethod
    def fit(cls, captions, min_count):
        return cls("".join(sorted(set("".join(captions).lower()) - {"!"})))

    @classmethod
    def from_json(cls, saved):
        return cls(saved["letters"])

    def to_json(self):
        return {"letters": self.letters}

    def __len__(self):
        return len(self.letters) + 1

    def encode(self, caption):
        return [self.letters.index(each) for each in caption.lower() if each in self.letters]

    def decode(self, ids):
        return "".join(self.letters[each] for each in ids)


@dataclass(frozen=True)
class State:
    hidden: torch.Tensor
    video: torch.Tensor

    def select(self, indices):
        return State(self.hidden[indices], self.video[indices])


class Speller(Captioner):
    """Its `base` stands for a pretrained part."""

    Tokenizer = Letters
    train_defaults = {"warmup_steps": 3, "weight_decay": 0.01, "label_smoothing": 0.05}  # noqa: RUF012

    @dataclass(frozen=True)
    class Settings:
        width: int = 48
        freeze: tuple[str, ...] = ("base",)

    def __init__(self, settings, sizes):
        super().__init__(sizes)
        self.base = nn.Linear(sizes.feature_width, settings.width)
        self.words = nn.Embedding(sizes.vocabulary, settings.width)
        self.cell = nn.GRUCell(settings.width, settings.width)
        self.output = nn.Linear(settings.width, sizes.vocabulary)
        for name in settings.freeze:
            getattr(self, name).requires_grad_(False)

    def encode(self, videos):
        return 3 * self.base(self.standardize(videos.features).mean(1))

    def loss(self, encoded, captions, video_index):
        state, steps = self.start(encoded).select(video_index), []
        for words in captions.previous.T:
            logits, state = self.step(state, words)
            steps.append(logits)
        return captions.loss(torch.stack(steps, 1))

    def start(self, encoded):
        return State(torch.zeros_like(encoded), encoded)

    def step(self, state, words):
        hidden = self.cell(self.words(words) + state.video, state.hidden)
        return self.output(hidden), State(hidden, state.video)
