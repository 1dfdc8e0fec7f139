"""Trees and the transition predictor on all of MSVD's captions. Run with -s to see the figures."""

import numpy as np
import pytest
import torch

from support.transitions import replay
from vidcap.captioners.loader import chunks
from vidcap.captioners.models.table import model_spec
from vidcap.captioners.models.tsa_ed.predictor import TransitionPredictor
from vidcap.captioners.models.tsa_ed.settings import TsaSettings
from vidcap.captioners.settings import Sizes
from vidcap.parsing.dependencies import ParseSettings, load_parser
from vidcap.parsing.tokenizers import WordTokenizer
from vidcap.parsing.tokens import words
from vidcap.parsing.transitions import ROOT, oracle

pytestmark = pytest.mark.accept


@pytest.fixture(scope="module")
def parsed(data):
    """By split, the sentences and their trees."""
    parse, splits = load_parser(ParseSettings()), {}
    for split in ("train", "val", "test"):
        lines = (data / "msvd" / f"sents_{split}_lc_nopunc.txt").read_text("utf-8").strip().split("\n")
        sentences = [tuple(words(line.partition("\t")[2])) for line in lines]
        splits[split] = sentences, parse(sentences)
    return splits


def test_every_caption_gets_2n_moves_that_replay_to_its_tree(parsed):
    pairs = [pair for sentences, trees in parsed.values() for pair in zip(sentences, trees, strict=True)]
    assert len(pairs) == 80_827
    for sentence, tree in pairs:
        moves = oracle(tree)
        assert len(moves) == 2 * len(sentence) and tree.count(ROOT) == 1 and replay(moves) == tree


def test_the_predictor_beats_the_commonest_move(parsed):
    """Trained alone, as it shares no weight with the captioner."""
    vocabulary, settings = WordTokenizer.fit(list(map(" ".join, parsed["train"][0])), None), TsaSettings()
    (sentences, moves), validation = (
        (
            [vocabulary.encode(" ".join(each)) for each in parsed[split][0]],
            [oracle(each) for each in parsed[split][1]],
        )
        for split in ("train", "val")
    )
    torch.manual_seed(0)
    predictor, random = TransitionPredictor(settings, Sizes(1, len(vocabulary), 1)), np.random.default_rng(0)
    optimizer = torch.optim.Adam(predictor.parameters(), settings.predictor_learning_rate, fused=True)
    for _ in range(2):
        for batch in chunks(random.permutation(len(sentences)), model_spec("tsa-ed").training["batch_size"]):
            optimizer.zero_grad()
            predictor.loss([sentences[at] for at in batch], [moves[at] for at in batch]).backward()
            optimizer.step()
    figures = predictor.eval().accuracy(*validation)
    print(figures)
    assert figures["transition_accuracy"] > figures["commonest_move_accuracy"] + 0.3
