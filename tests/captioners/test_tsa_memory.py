import tracemalloc
from dataclasses import replace

import numpy as np

from support.tsa_inputs import SIZES, random_candidates, random_sentences, small_tsa
from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.search import search_videos
from vidcap.captioners.settings import SearchSettings, TrainSettings
from vidcap.captioners.training.examples import Examples
from vidcap.captioners.training.trainer import Trainer


def peak_bytes(videos):
    """Of NumPy's and Python's memory in an epoch and its validation, and how many videos' maps it read."""
    random, ids, read = np.random.default_rng(0), [str(number) for number in range(videos)], set()
    stored = random_candidates(random, 5, SIZES.candidate_width, (16, 50, 50))  # 480 kB

    def read_candidates(video_id, maps):
        read.update([video_id] * maps)
        return replace(stored, maps=stored.maps.copy() if maps else stored.maps[:0])

    features = dict.fromkeys(ids, np.ones((SIZES.rows, SIZES.feature_width), np.float32))
    loader = VideoLoader([features], read_candidates, rows=SIZES.rows, memory_bytes=2**23)
    examples = Examples(ids, np.arange(videos), *random_sentences(random, [3] * videos))

    def search(model):
        return float(len(list(search_videos(model, loader, ids, SearchSettings(beam=1, max_words=3)))))

    trainer = Trainer(small_tsa(), TrainSettings(batch_size=10), loader, examples, examples, search)
    tracemalloc.start()
    try:
        trainer.run_epoch()
        return tracemalloc.get_traced_memory()[1], len(read)
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_number_of_videos():
    (few, read_of_few), (many, read_of_many) = peak_bytes(90), peak_bytes(360)
    assert (read_of_few, read_of_many) == (90, 360)
    assert many < 1.2 * few and many < 360 * 480_000 / 3
