import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.transitions import replay
from vidcap.parsing.transitions import LEFT, RIGHT, ROOT, SHIFT, Item, attach, oracle, projective


@st.composite
def forests(draw, most_roots=3):
    """Any forest, projective or not: each word, in a random order, hangs from an earlier one."""
    order = draw(st.permutations(range(draw(st.integers(1, 25)))))
    roots = draw(st.integers(1, most_roots))
    heads = [ROOT] * len(order)
    for rank in range(roots, len(order)):
        heads[order[rank]] = order[draw(st.integers(0, rank - 1))]
    return heads


def arcs_cross(heads):
    arcs = [sorted(arc) for arc in enumerate(heads)]
    return any(a < c < b < d for (a, b), (c, d) in itertools.permutations(arcs, 2))


def ancestors(heads, word):
    return [] if heads[word] == ROOT else [heads[word], *ancestors(heads, heads[word])]


def test_a_sentence_worked_out_on_paper():
    # a man is slicing an onion
    moves = [SHIFT, SHIFT, LEFT, SHIFT, SHIFT, LEFT, LEFT, SHIFT, SHIFT, LEFT, RIGHT, RIGHT]
    assert oracle([1, 3, 3, ROOT, 5, 3]) == moves
    assert oracle([ROOT]) == [SHIFT, RIGHT]
    assert oracle([]) == replay([]) == projective([]) == []


@given(forests())
def test_any_forest_gets_2n_moves_that_replay_to_its_projective_tree(heads):
    tree = projective(heads)
    assert tree.count(ROOT) == 1 and not arcs_cross(tree)
    moves = oracle(tree)
    assert len(moves) == 2 * len(heads)
    assert replay(moves) == tree


@given(forests(most_roots=1))
def test_lifting_only_moves_a_word_up_and_leaves_projective_trees_alone(heads):
    tree = projective(heads)
    assert all(head in ancestors(heads, word) for word, head in enumerate(tree) if head != ROOT)
    assert (tree == heads) == (not arcs_cross(heads))


def test_later_roots_join_the_first():
    assert projective([1, ROOT, 3, ROOT, ROOT]) == [1, ROOT, 3, 1, 1]


@pytest.mark.parametrize("heads", [[2, 3, ROOT, 2], [ROOT, ROOT], [1, 0]])
def test_the_oracle_refuses_what_it_cannot_build(heads):
    with pytest.raises(ValueError, match="projective"):
        oracle(heads)


def test_a_cycle_is_refused():
    with pytest.raises(ValueError, match="cycle"):
        projective([1, 0, ROOT])


@pytest.mark.parametrize("moves", [[RIGHT], [SHIFT], [SHIFT, LEFT], [SHIFT, RIGHT, SHIFT, RIGHT], [SHIFT, 7]])
def test_illegal_sequences_do_not_replay(moves):
    with pytest.raises(ValueError):
        replay(moves)


def test_children_are_kept_outermost_first():
    stack = attach(attach((Item(0), Item(1), Item(2)), LEFT), LEFT)
    stack = attach((*attach((*stack, Item(3)), RIGHT), Item(4)), RIGHT)
    assert stack == (Item(2, (Item(0), Item(1)), (Item(4), Item(3))),)
