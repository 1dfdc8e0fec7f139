"""Transitions played back, which the oracle is held to."""

from vidcap.parsing.transitions import LEFT, RIGHT, ROOT, SHIFT


def replay(moves):
    """The heads that a whole sequence of transitions builds. `ValueError` if it is not legal."""
    heads = []
    stack = [ROOT]
    for move in moves:
        if move == SHIFT and (len(stack) > 1 or not heads):
            stack.append(len(heads))
            heads.append(ROOT)
        elif move == LEFT and len(stack) > 2:
            child = stack.pop(-2)
            heads[child] = stack[-1]
        elif move == RIGHT and len(stack) > 1:
            child = stack.pop()
            heads[child] = stack[-1]
        else:
            raise ValueError(f"transition {move} is not legal after {len(heads)} words")
    if len(stack) > 1:
        raise ValueError("the transitions leave words on the stack")
    return heads
