"""Beam search over a batch of videos, for any captioner."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..parsing.tokenizers import SpecialTokens
from .batches import VideoBatch
from .interface import Captioner
from .loader import VideoLoader, chunks
from .settings import SearchSettings
from .transfers import send

_HYPOTHESES = 320  # at a time: enough to fill the matrix products


class Candidate(NamedTuple):
    tokens: list[int]
    score: float  # by which a video's candidates are ranked


def search_videos(
    model: Captioner[Any, Any],
    loader: VideoLoader,
    ids: Sequence[str],
    settings: SearchSettings,
    n_best: int = 1,
) -> Iterator[tuple[str, list[Candidate]]]:
    """Each id with its `candidates`, for any number of videos."""
    for some in chunks(ids, max(1, min(model.videos_at_once, _HYPOTHESES // max(settings.beam, n_best)))):
        yield from zip(some, candidates(model, loader.batch(some), settings, n_best), strict=True)


def beam_search(model: Captioner[Any, Any], videos: VideoBatch, settings: SearchSettings) -> list[list[int]]:
    """The best caption of each video, as token ids."""
    return [found[0].tokens for found in candidates(model, videos, settings)]


def candidates(
    model: Captioner[Any, Any], videos: VideoBatch, settings: SearchSettings, n_best: int = 1
) -> list[list[Candidate]]:
    """The `n_best` captions of each video, best first. The beam is at least that wide. Use eval mode."""
    return _search(model, with_contrast(model, videos, settings), settings, n_best)


def with_contrast(model: Captioner[Any, Any], videos: VideoBatch, settings: SearchSettings) -> VideoBatch:
    """Move the features `settings.contrast` times as far from the training videos' mean.

    On an unseen video, the likeliest caption is often one that suits any video. Stressing what sets the
    video apart favours the words that are its own. That could only spoil a caption of which the model is
    sure, so a video stays as it is if one caption has over half of the probability.
    """
    if settings.contrast == 1:
        return videos
    greedy = SearchSettings(beam=1, max_words=settings.max_words, length_penalty=0)
    sure = _search(model, videos, greedy, n_best=1, least_score=math.log(0.5))
    contrasts = [1.0 if found.tokens else settings.contrast for (found,) in sure]
    more = send(contrasts, videos.features.device)[:, None, None] - 1
    features = videos.features + more * (videos.features - model.standardize.mean)
    clusters = videos.candidates and [
        replace(each, contrast=contrast) for each, contrast in zip(videos.candidates, contrasts, strict=True)
    ]
    return VideoBatch(features, clusters)


@torch.no_grad()
def _search(
    model: Captioner[Any, Any],
    videos: VideoBatch,
    settings: SearchSettings,
    n_best: int,
    least_score: float = -math.inf,
) -> list[list[Candidate]]:
    """Each video's best captions, of those that score over `least_score`.

    Each step keeps a video's `beam` best continuations, of which those that end are set aside. A video
    is done when none can still win, whatever the other videos do. (To stop once `beam` have ended would
    let a confident model's unlikely short captions crowd out its likely long one.) A caption is empty
    only if none scores enough.
    """
    count, device, beam = len(videos.features), videos.features.device, max(settings.beam, n_best)
    tokens = model.sizes.tokens
    max_words = settings.max_words or model.sizes.longest_caption
    ended: list[list[Candidate]] = [[] for _ in range(count)]
    best_scores = torch.full((count, n_best), least_score, device=device)

    # Only live hypotheses are stepped. Each has a video, and a place in that video's beam.
    state = model.start(model.encode(videos))
    video = torch.arange(count, device=device)
    place, scores = torch.zeros_like(video), torch.zeros(count, device=device)
    words = torch.full((count, 1), tokens.start, device=device)

    for length in range(max_words + 1):
        logits, state = model.step(state, words[:, -1])
        steps = logits.float().log_softmax(-1).nan_to_num_(nan=-math.inf, neginf=-math.inf)
        totals = mask_tokens(steps, tokens, may_end=length > 0, must_end=length == max_words).add_(
            scores[:, None]
        )
        top, parent, word = _best_of_each_video(totals, video, place, count, beam)

        ends = (word == tokens.end) & (top > -math.inf)
        final = top.masked_fill(~ends, -math.inf) / (length + 1) ** settings.length_penalty
        better = (final > best_scores[:, -1:]).nonzero(as_tuple=True)
        found = better[0], words[parent[better], 1:], final[better]
        for index, caption, score in zip(*(each.tolist() for each in found), strict=True):
            ended[index].append(Candidate(caption, score))
        best_scores = torch.cat([best_scores, final], 1).topk(n_best).values

        # Log-probabilities only fall, so a hypothesis can do no better than keep its own as far as `reach`.
        reach = min(max_words, length + (settings.lookahead or max_words))
        ceiling = top / (reach + 1) ** settings.length_penalty
        live = ~ends & (ceiling > best_scores[:, -1:])
        video, place = live.nonzero(as_tuple=True)
        if not len(video):
            break
        state, scores = state.select(parent[live]), top[live]
        words = torch.cat([words[parent[live]], word[live][:, None]], 1)
    ranked = (sorted(each, key=lambda candidate: -candidate.score)[:n_best] for each in ended)
    return [each or [Candidate([], -math.inf)] for each in ranked]


def mask_tokens(scores: Tensor, tokens: SpecialTokens, *, may_end: bool, must_end: bool = False) -> Tensor:
    """Scores (hypotheses, vocabulary), with -inf for the tokens that may not come next."""
    mask = torch.full(scores.shape[1:], -math.inf if must_end else 0.0, dtype=scores.dtype)
    mask[list(tokens.barred)] = -math.inf
    mask[tokens.end] = 0.0 if may_end else -math.inf
    return scores + send(mask, scores.device)


def _best_of_each_video(
    totals: Tensor, video: Tensor, place: Tensor, count: int, beam: int
) -> tuple[Tensor, Tensor, Tensor]:
    """From totals (hypotheses, vocabulary): scores, hypotheses and words, each (videos, beam), best first.

    Where a video has too few continuations, the score is -inf and the rest means nothing.
    """
    each = min(beam, totals.shape[1])
    scores, words = totals.topk(each)
    table = totals.new_full((count, beam, each), -math.inf)
    table[video, place] = scores
    hypothesis = video.new_zeros(count, beam)
    hypothesis[video, place] = torch.arange(len(video), device=video.device)
    top, chosen = table.flatten(1).topk(beam)
    parent = hypothesis.gather(1, chosen // each)
    return top, parent, words[parent, chosen % each]
