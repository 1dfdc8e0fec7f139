"""Beam search over 670 clips, against one clip at a time with no cached state.

    python benchmarks/search.py sents_train_lc_nopunc.txt [--plain-clips 150] [--batches 80]

TDConvED is first trained briefly on MSVD's captions and generated features, so that its captions vary and
end as real ones do. The baseline encodes a clip once, keeps its beam in one batch and stops by the same
rule, but runs the decoder over the whole prefix at each step. It is timed on the first `--plain-clips`,
where the captions must be equal. Times are wall time on all cores, in float32.
"""

import argparse
import math
import sys
import time
from pathlib import Path
from statistics import fmean

import torch
from msvd_shapes import ROWS, MsvdShapes, has_bfloat16

from vidcap.captioners.batches import CaptionBatch, VideoBatch
from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.models.tdconved.model import TdConvEd
from vidcap.captioners.models.tdconved.settings import TdConvEdSettings
from vidcap.captioners.search import search_videos
from vidcap.captioners.settings import SearchSettings
from vidcap.captioners.training.numerics import keep_freed_memory
from vidcap.parsing.tokenizers import WordTokenizer

TOKENS = WordTokenizer.special


@torch.no_grad()
def plain_search(model: TdConvEd, video: VideoBatch, settings: SearchSettings) -> list[int]:
    encoded, limit, penalty = model.encode(video), model.sizes.longest_caption, settings.length_penalty
    live: list[tuple[float, list[int]]] = [(0.0, [])]
    best: tuple[float, list[int]] = (-math.inf, [])
    for length in range(limit + 1):
        prefixes = CaptionBatch.of([words for _, words in live], tokens=TOKENS)
        logits, _ = model.teacher_forced(encoded, prefixes, torch.zeros(len(live), dtype=torch.long))
        scores = logits[length :: length + 1].log_softmax(1) + torch.tensor([[score] for score, _ in live])
        scores[:, [*TOKENS.barred] if length else [*TOKENS.barred, TOKENS.end]] = -math.inf
        if length == limit:
            scores[:, TOKENS.end + 1 :] = -math.inf
        top, places = scores.flatten().topk(settings.beam)
        longer = []
        for score, place in zip(top.tolist(), places.tolist(), strict=True):
            parent, word = divmod(place, scores.shape[1])
            if word == TOKENS.end:
                best = max(best, (score / (length + 1) ** penalty, live[parent][1]))
            else:
                longer.append((score, [*live[parent][1], word]))
        live = [each for each in longer if each[0] / (limit + 1) ** penalty > best[0]]
        if not live:
            break
    return best[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("captions", type=Path, help="lines of an id and a caption")
    for name, default in (("clips", 670), ("plain-clips", 150), ("batches", 80)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N")
    arguments, settings = parser.parse_args(), SearchSettings()
    shapes = MsvdShapes(arguments.captions, 2048)
    features = shapes.features()
    keep_freed_memory()
    trainer = shapes.trainer("tdconved", features, arguments.batches, "cpu", has_bfloat16("cpu"))
    trainer.run_epoch()
    model = TdConvEd(TdConvEdSettings(), shapes.sizes).eval()
    model.load_state_dict(trainer.best_weights)
    loader, ids = VideoLoader([features], None, rows=ROWS, memory_bytes=0), list(features)[: arguments.clips]

    start = time.perf_counter()
    ours = {video: best.tokens for video, (best,) in search_videos(model, loader, ids, settings)}
    middle = time.perf_counter()
    plain = {
        each: plain_search(model, loader.batch([each]), settings) for each in ids[: arguments.plain_clips]
    }
    fast, slow = len(ours) / (middle - start), len(plain) / (time.perf_counter() - middle)

    same, distinct = sum(ours[each] == plain[each] for each in plain), len(set(map(tuple, ours.values())))
    print(f"Beam {settings.beam}, {torch.get_num_threads()} threads; {distinct} distinct captions,", end=" ")
    print(f"of {fmean(map(len, ours.values())):.1f} words on average.")
    print(f"one at a time: {slow:6.1f} clips/s over {len(plain)}")
    print(f"batched:       {fast:6.1f} clips/s over {len(ours)}, {fast / slow:.1f}×")
    print(f"The same caption for {same} of {len(plain)}.")
    sys.exit(same != len(plain))


if __name__ == "__main__":
    main()
