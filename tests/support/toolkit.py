"""pycocoevalcap, the oracle for tokens and scores."""

import shutil

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

needs_java = pytest.mark.skipif(shutil.which("java") is None, reason="the COCO toolkit needs Java")


def java_tokens(captions):
    """{id: [caption]} to {id: [tokens joined by spaces]}."""
    return PTBTokenizer().tokenize(
        {id_: [{"caption": text} for text in texts] for id_, texts in captions.items()}
    )


def toolkit_scores(predictions, references, *, meteor=False):
    """{key: (corpus score, each video's)}, from captions that are already tokens."""
    corpus, videos = Bleu(4).compute_score(references, predictions, verbose=0)
    scores = {f"Bleu_{n + 1}": (corpus[n], videos[n]) for n in range(4)}
    for key, scorer in [*([("METEOR", Meteor)] if meteor else []), ("ROUGE_L", Rouge), ("CIDEr", Cider)]:
        scores[key] = scorer().compute_score(references, predictions)
    return scores


def assert_same_scores(ours, theirs):
    assert list(ours.corpus) == list(theirs)
    for key, (corpus, videos) in theirs.items():
        assert ours.corpus[key] == pytest.approx(corpus, abs=1e-9), key
        assert [video[key] for video in ours.videos.values()] == pytest.approx(list(videos), abs=1e-9), key
