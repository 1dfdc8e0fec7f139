"""A captioner of your own: a GRU that starts from the mean of a video's features.

vidcap-train cache --model own_captioner.py:MyCaptioner --out run
vidcap-caption run new.mp4 --model own_captioner.py:MyCaptioner
"""

from dataclasses import dataclass

from torch import Tensor, nn

from vidcap.captioners import CaptionBatch, Captioner, Loss, Sizes, VideoBatch


@dataclass(frozen=True)
class State:
    """What the search remembers of each unfinished caption."""

    hidden: Tensor  # (hypotheses, width)

    def select(self, indices: Tensor) -> "State":
        return State(self.hidden[indices])


class MyCaptioner(Captioner[Tensor, State]):
    @dataclass(frozen=True)
    class Settings:  # the [model] section of --config and of a recipe
        width: int = 256
        dropout: float = 0.3

    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.video = nn.Linear(sizes.feature_width, settings.width)
        self.words = nn.Embedding(sizes.vocabulary, settings.width)
        self.gru = nn.GRU(settings.width, settings.width, batch_first=True)
        self.output = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(settings.width, sizes.vocabulary))

    def encode(self, videos: VideoBatch) -> Tensor:
        """From features (videos, rows, feature width) to (videos, width)."""
        return self.video(self.standardize(videos.features).mean(1)).tanh().float()

    def loss(self, encoded: Tensor, captions: CaptionBatch, video_index: Tensor) -> Loss:
        """Training: all steps at once. Caption c describes video `video_index[c]`."""
        states, _ = self.gru(self.words(captions.previous), encoded[video_index][None])
        return captions.loss(self.output(states))

    def start(self, encoded: Tensor) -> State:
        return State(encoded)

    def step(self, state: State, words: Tensor) -> tuple[Tensor, State]:
        """Search: from each hypothesis's last word to the logits of its next."""
        _, hidden = self.gru(self.words(words)[:, None], state.hidden[None])
        return self.output(hidden[0]), State(hidden[0].float())
