"""The choice of typical captions, against the scorer's own CIDEr-D."""

import random

from vidcap.captioners.metrics import score
from vidcap.captioners.training import typical


def test_each_video_keeps_the_captions_that_score_best_against_all_of_its_own(monkeypatch):
    monkeypatch.setattr(typical, "_VIDEOS_AT_ONCE", 2)
    draw, words = random.Random(0), ["man", "dog", "runs", "sits", "fast", "red", "ball", "tree", "eats"]
    captions = {
        str(video): [" ".join(draw.choices(words, k=draw.randint(2, 7))) for _ in range(count)]
        for video, count in enumerate([8, 2, 6, 3, 9, 7])
    }
    kept, others = typical.most_typical(captions, 3, False), dict.fromkeys(captions, "man")
    for id_, texts in captions.items():
        ciders = {
            text: score(others | {id_: text}, captions, meteor=False).videos[id_]["CIDEr"] for text in texts
        }
        best = sorted(texts, key=ciders.get)[-3:]
        assert kept[id_] == [text for text in texts if text in best]
