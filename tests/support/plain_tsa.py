"""TSA-ED one sentence and one transition at a time, as the paper describes it.

It borrows a model's weights and none of its code.
"""

import numpy as np
import torch
from torch.nn import functional as F

from support.tokens import END, PAD, START
from vidcap.parsing.transitions import LEFT, SHIFT


def lstm(weights, inputs, context, hidden, cell):
    gates = weights.inputs(inputs) + weights.feedback(torch.cat([hidden, *context]))
    i, f, g, o = gates.chunk(4)
    cell = torch.sigmoid(f) * cell + torch.sigmoid(i) * torch.tanh(g)
    return torch.sigmoid(o) * torch.tanh(cell), cell


def roi_feature(video, box):
    x0, y0, t0, x1, y1, t1 = map(float, box)
    times = video.map_times.astype(float)
    steps = np.flatnonzero((times >= t0) & (times <= t1))
    if not len(steps):
        steps = [np.abs(times - (t0 + t1) / 2).argmin()]
    _, rows, columns, _ = video.maps.shape
    top, left = min(int(y0 * rows), rows - 1), min(int(x0 * columns), columns - 1)
    inside = torch.from_numpy(video.maps[steps, top : int(y1 * rows) + 1, left : int(x1 * columns) + 1])
    return inside.float().amax((1, 2)).mean(0)


class PlainSentence:
    """The decoder's configuration while it writes one sentence."""

    def __init__(self, model, features, video):
        self.model, self.video = model, video
        self.hidden = self.cell = features.new_zeros(model.settings.lstm_width)
        segments = model.settings.segments
        for segment in range(segments):  # section 3.3
            first, stop = segment * len(features) // segments, (segment + 1) * len(features) // segments
            frame = model.dropout(model.frames(model.standardize(features[(first + stop) // 2])))
            self.hidden, self.cell = lstm(model.encoder, frame, [], self.hidden, self.cell)
        self.words, self.stack, self.children, self.candidate_of = [], [], [], []
        self.looks = []  # at each word, the candidates and their attention
        if model.attention:
            self.boxes = list(video.boxes)
            self.features = list(self.embed(torch.from_numpy(video.descriptors)))
            self.alive = list(range(len(self.boxes)))

    def embed(self, descriptors):
        descriptors = descriptors.to(self.hidden.dtype)
        if self.model.settings.normalize_candidates:
            centred = descriptors - descriptors.mean(-1, keepdim=True)
            descriptors = centred / (centred.square().mean(-1, keepdim=True) + 1e-12).sqrt()
            mean = self.model.attention.normalize.mean
            descriptors = (descriptors - mean) / max(1 - mean.square().mean(), 0.01) ** 0.5
        return self.model.attention.value(descriptors)

    def shift(self, word):
        """Returns the log-probabilities of all words, and then takes `word`."""
        model, context = self.model, []
        if attention := model.attention:
            features = torch.stack([self.features[candidate] for candidate in self.alive])
            z = attention.score(torch.tanh(attention.key(features) + attention.query(self.hidden)))  # eq. 3
            alpha = z[:, 0].softmax(0)  # eq. 4
            context = [model.dropout(alpha @ features)]  # eq. 5
            self.looks.append((features, alpha))
            best = 0 if alpha[0] >= 0.5 else 1 + int(alpha[1:].argmax())
            self.candidate_of.append(self.alive[best])
        previous = model.dropout(model.words(torch.tensor([START, *self.words][-1])))
        self.hidden, self.cell = lstm(model.decoder, previous, context, self.hidden, self.cell)  # eq. 6
        self.stack.append(len(self.words))
        self.words.append(word)
        self.children.append([])
        return model.output(model.dropout(self.hidden)).log_softmax(0)  # eq. 7

    def arc(self, move):
        child = self.stack.pop(-2 if move == LEFT else -1)
        head = self.stack[-1]
        self.children[head].append(child)
        parts = [self.candidate_of[word] for word in [head, *self.children[head]]]
        boxes = np.array([self.boxes[part] for part in parts])
        self.boxes.append(np.concatenate([boxes[:, :3].min(0), boxes[:, 3:].max(0)]))
        self.features.append(self.embed(roi_feature(self.video, self.boxes[-1])))
        new, gone = len(self.boxes) - 1, [part for part in parts if part != 0]
        self.alive = [candidate for candidate in self.alive if candidate not in gone] + [new]
        self.candidate_of = [new if candidate in gone else candidate for candidate in self.candidate_of]

    def move_logits(self):
        def child(word, side, rank):
            if word is None:
                return None
            found = [each for each in self.children[word] if (each - word) * side > 0]
            found.sort(key=lambda each: -abs(each - word))
            return found[rank] if rank < len(found) else None

        positions = [self.stack[-1], self.stack[-2]]
        for word in positions[:2]:
            for side in (-1, 1):
                positions += [
                    child(word, side, 0),
                    child(word, side, 1),
                    child(child(word, side, 0), side, 0),
                ]
        ids = [self.words[self.stack[-3]] if len(self.stack) > 2 else START]
        ids += [PAD if position is None else self.words[position] for position in positions]
        predictor = self.model.predictor
        hidden = torch.relu(predictor.hidden(predictor.words(torch.tensor(ids)).flatten()))
        return predictor.output(predictor.dropout(hidden))

    def predicted_arcs(self):
        while self.model.predictor and len(self.stack) > 1:
            move = int(self.move_logits().argmax())
            if move == SHIFT:
                break
            self.arc(move)


def grounding_loss(model, features, alpha, word, batch_words):
    sources = torch.cat([model.grounding.anywhere, model.dropout(features[1:])])
    weight, bias = model.grounding.words.weight[batch_words], model.grounding.words.bias[batch_words]
    guesses = (sources @ weight.T + bias).softmax(1)[:, batch_words.index(word)]
    others = len(sources) - 1
    joint = guesses * guesses.new_tensor([0.5] + [0.5 / others] * others if others else [1.0])
    return -joint.sum().log() - ((joint / joint.sum()).detach() * alpha.log()).sum()


def plain_losses(model, features, videos, sentences, transitions, video_index):
    """For one sentence after another: eq. 9, and its share of the batch's two further losses."""
    steps = sum(len(words) + 1 for words in sentences)
    choices = sum(depth > 1 for moves in transitions for depth in depths(moves[:-1]))
    batch_words = sorted({END}.union(*sentences))
    for words, moves, video in zip(sentences, transitions, video_index, strict=True):
        sentence = PlainSentence(model, features[video], videos[video])
        moves = [*moves[:-1], SHIFT] if model.predictor else [SHIFT] * (len(words) + 1)
        targets, loss, further = [*words, END], 0, 0
        for move in moves:
            if model.predictor and len(sentence.stack) > 1:
                further = further + F.cross_entropy(sentence.move_logits(), torch.tensor(move)) / choices
            if move != SHIFT:
                sentence.arc(move)
                continue
            word = targets.pop(0)
            loss = loss - sentence.shift(word)[word]
            if model.grounding:
                grounding = grounding_loss(model, *sentence.looks[-1], word, batch_words)
                further = further + model.settings.grounding_weight * grounding / steps
        yield loss, further


def depths(moves):
    """The words on the stack before each move."""
    return [2 * moves[:number].count(SHIFT) - number for number in range(len(moves))]
