"""Seeded TSA-ED models, and random videos and parsed sentences for them."""

import numpy as np
import torch

from support.tokens import FIRST_WORD
from vidcap.artifacts.records import Candidates
from vidcap.captioners.batches import LazyCandidates, VideoBatch
from vidcap.captioners.models.table import model_spec
from vidcap.captioners.models.tsa_ed.settings import TsaSettings
from vidcap.captioners.settings import Sizes
from vidcap.parsing.transitions import LEFT, RIGHT, SHIFT

VARIANTS = ("tsa-ed", "tsa-ed-flat", "tsa-ed-global")
SIZES = Sizes(feature_width=7, vocabulary=14, longest_caption=9, rows=8, candidate_width=6)
SMALL = {
    "embedding_width": 8,
    "lstm_width": 10,
    "attention_width": 9,
    "predictor_embedding_width": 3,
    "predictor_width": 11,
}


def small_tsa(name="tsa-ed", seed=0, **settings):
    """In eval mode, with weights large enough that every input matters."""
    torch.manual_seed(seed)
    model = model_spec(name).build(TsaSettings(**SMALL | settings), SIZES).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_(std=0.6)
        for key, buffer in model.named_buffers():
            if key.endswith("mean"):
                buffer.normal_(std=0.3)
        if predictor := model.predictor:
            # Else it would make the same move whatever the words.
            for shared in (predictor.words.weight[:FIRST_WORD], predictor.hidden.bias, predictor.output.bias):
                shared.zero_()
            predictor.output.weight -= predictor.output.weight.mean(1, keepdim=True)
    return model


def random_candidates(random, clusters, channels, shape=(5, 4, 6)):
    """shape: the maps' steps, rows and columns."""
    centres, reaches = random.random((clusters, 3)), random.uniform(0.02, 0.2, (clusters, 3))
    boxes = np.concatenate([[[0, 0, 0, 1, 1, 1]], np.hstack([centres - reaches, centres + reaches])])
    return Candidates(
        random.standard_normal((clusters + 1, channels), np.float32),
        boxes.clip(0, 1).astype(np.float32),
        random.standard_normal((*shape, channels), np.float32).astype(np.float16),
        np.linspace(0, 1, shape[0], dtype=np.float32),
    )


def batch_of(features, candidates):
    return VideoBatch(features, [LazyCandidates.of(each) for each in candidates])


def random_videos(random, clusters=(0, 1, 6, 20)):
    """Features, and the candidates of videos with these numbers of clusters."""
    features = random.standard_normal((len(clusters), SIZES.rows, SIZES.feature_width), np.float32)
    return torch.from_numpy(features), [random_candidates(random, n, SIZES.candidate_width) for n in clusters]


def random_moves(random, words):
    moves, depth = [], 0
    while words or depth > 1:
        shift = words > 0 and (depth < 2 or random.random() < 0.5)
        moves.append(SHIFT if shift else int(random.choice([LEFT, RIGHT])))
        words, depth = words - shift, depth + (1 if shift else -1)
    return [*moves, RIGHT]


def random_sentences(random, lengths, vocabulary=SIZES.vocabulary):
    """Sentences, and the transitions of a random tree for each."""
    sentences = [random.integers(FIRST_WORD, vocabulary, length).tolist() for length in lengths]
    return sentences, [random_moves(random, int(length)) for length in lengths]
