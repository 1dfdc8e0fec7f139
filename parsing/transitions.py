"""Unlabelled arc-standard transitions (TSA-ED, section 3.4).

A tree is a list of heads: `heads[i]` is the index of word i's head, or ROOT.
"""

from collections.abc import Sequence
from typing import NamedTuple

ROOT = -1
# The cache stores these numbers.
SHIFT, LEFT, RIGHT = 0, 1, 2


class Item(NamedTuple):
    """A word on the stack, with the children that it has so far, each side's outermost first."""

    word: int
    left: tuple["Item", ...] = ()
    right: tuple["Item", ...] = ()


# The top is last, and the root, always at the bottom, is left out. Nothing in it can be changed.
Stack = tuple[Item, ...]


def attach(stack: Stack, move: int) -> Stack:
    """The stack after an arc between its top two words, whose head is then on top."""
    second, top = stack[-2:]
    if move == LEFT:
        return (*stack[:-2], Item(top.word, (second, *top.left), top.right))
    return (*stack[:-2], Item(second.word, second.left, (top, *second.right)))


def oracle(heads: Sequence[int]) -> list[int]:
    """The 2n transitions that build a projective tree of n words. The last is the root's arc."""
    missing_children = [0] * len(heads)
    for head in heads:
        if head != ROOT:
            missing_children[head] += 1
    moves: list[int] = []
    stack: list[int] = []
    for word in range(len(heads)):
        moves.append(SHIFT)
        stack.append(word)
        while len(stack) > 1:
            second, top = stack[-2:]
            if heads[second] == top:
                moves.append(LEFT)
                del stack[-2]
            elif heads[top] == second and not missing_children[top]:
                moves.append(RIGHT)
                del stack[-1]
            else:
                break
            missing_children[stack[-1]] -= 1
    if [heads[word] for word in stack] != [ROOT][: len(heads)]:
        raise ValueError(f"not a projective tree with one root: {list(heads)}")
    return [*moves, RIGHT] if moves else []


def projective(heads: Sequence[int]) -> list[int]:
    """Make any forest a tree that arc-standard transitions can build.

    Later roots become children of the first. Then, while an arc spans a word that its head does not
    dominate, the shortest such arc is lifted to its head's head.
    """
    heads = list(heads)
    roots = [word for word, head in enumerate(heads) if head == ROOT]
    for word in roots[1:]:
        heads[word] = roots[0]
    while crossing := _crossing(heads):
        word = min(crossing, key=lambda word: abs(word - heads[word]))
        heads[word] = heads[heads[word]]
    return heads


def _crossing(heads: Sequence[int]) -> list[int]:
    """The words whose arc is not projective."""
    dominated = [0] * len(heads)  # a bit for each word of the subtree
    for word in range(len(heads)):
        ancestor = word
        while ancestor != ROOT:
            if dominated[ancestor] >> word & 1:
                raise ValueError(f"the heads form a cycle: {list(heads)}")
            dominated[ancestor] |= 1 << word
            ancestor = heads[ancestor]
    return [
        word
        for word, head in enumerate(heads)
        if head != ROOT and ((1 << max(word, head)) - (1 << min(word, head))) & ~dominated[head]
    ]
