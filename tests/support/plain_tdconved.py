"""TDConvED's equations 3 to 10 as loops over frames, taps and words, for one video and one caption.

It borrows a model's parameters and none of its code. Autograd runs through it.
"""

import torch

from support.tokens import END, START


def affine(layer, vector):
    return layer.weight @ vector + (0 if layer.bias is None else layer.bias)


def gated(output):
    """Eq. 6."""
    a, b = output.chunk(2)
    return a * torch.sigmoid(b)


def element(sequence, index):
    return sequence[index] if 0 <= index < len(sequence) else torch.zeros_like(sequence[0])


def interpolated(sequence, position):
    """Eq. 5."""
    return sum(torch.clamp(1 - abs(s - position), min=0) * sequence[s] for s in range(len(sequence)))


def deformable_block(block, before, kernel):
    """Returns the block's output and its offsets."""
    taps = range(-(kernel // 2), kernel // 2 + 1)
    after, offsets = [], []
    for i in range(len(before)):
        moved = affine(block.offset, torch.cat([element(before, i + r) for r in taps]))  # eq. 3
        samples = [interpolated(before, i + r + moved[n]) for n, r in enumerate(taps)]
        after.append(gated(affine(block.mix, torch.cat(samples))) + before[i])  # eq. 4 and 7
        offsets.append(moved)
    return after, torch.stack(offsets)


def encode(model, features):
    z = [affine(model.project, (row - model.standardize.mean) * model.standardize.scale) for row in features]
    offsets = []
    for block in model.encoder:
        z, moved = deformable_block(block, z, model.settings.kernel)
        offsets.append(moved)
    return z, offsets


def decode(model, z, words):
    """The logits after START and after each word, and the attention at each of those steps."""
    kernel = model.settings.kernel
    video = affine(model.video, sum(z) / len(z))
    join = torch.cat([model.join_word.weight, model.join_video.weight], 1)
    q = [
        join @ torch.cat([model.words.weight[word] + model.positions.weight[t], video]) + model.join_word.bias
        for t, word in enumerate([START, *words])
    ]
    for block in model.decoder:  # eq. 8
        windows = [torch.cat([element(q, s) for s in range(t - kernel + 1, t + 1)]) for t in range(len(q))]
        q = [gated(affine(block, window)) + state for window, state in zip(windows, q, strict=True)]
    logits, attention = [], []
    for h in q:
        if layers := model.attention:
            a = torch.cat(
                [
                    affine(layers.score, torch.tanh(affine(layers.key, each) + affine(layers.query, h)))
                    for each in z
                ]
            )
            attention.append(a.exp() / a.exp().sum())  # eq. 9
            attended = sum(weight * each for weight, each in zip(attention[-1], z, strict=True))  # eq. 10
            h = h + affine(model.attended, attended)
        logits.append(affine(model.output, h))
    return logits, attention


def energy(model, features, words):
    """Eq. 1 and 2."""
    logits, _ = decode(model, encode(model, features)[0], words)
    return -sum(each[word] - each.exp().sum().log() for each, word in zip(logits, [*words, END], strict=True))
