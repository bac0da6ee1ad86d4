"""Strategies for words and samples, over an alphabet or along the paths of a model."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import TypeAlias

from automata.algebra.queries.covers import Covering
from automata.alphabet import Label
from automata.errors import InvalidSetting
from automata.models.ma import AnyModel
from automata.settings import check_integer
from automata.strategies.values import RANDOMS, st

_Word: TypeAlias = tuple[Label, ...]

_LONGEST = 40
_FRESH_WORDS = 40  # later ones take one choice each, as Hypothesis allows only so many


def words(
    *, alphabet: Sequence[Label] = "ab", min_size: int = 0, max_size: int = 6
) -> st.SearchStrategy[_Word]:
    """Tuples of labels. The only word over an empty alphabet is the empty one."""
    labels = st.sampled_from(list(alphabet)) if len(alphabet) else st.nothing()
    return st.lists(labels, min_size=min_size, max_size=max_size if len(alphabet) else 0).map(tuple)


def words_of(model: AnyModel) -> st.SearchStrategy[_Word]:
    """Words that a path of `model` spells, from an initial state to a final one.

    Few arbitrary words have a path through a sparse model. These do, so a distribution gives them
    positive probability. If there is no such path, the only word is the empty one.
    """
    return RANDOMS.map(partial(_walk, Covering(model)))


def samples(
    *,
    alphabet: Sequence[Label] | None = None,
    model: AnyModel | None = None,
    min_size: int = 1,
    max_size: int = 30,
) -> st.SearchStrategy[list[_Word]]:
    """Lists of words, as learners and `Sample` take them.

    They have repeated words, shared prefixes and suffixes, empty words, words of up to 40 symbols,
    and labels that never occur.

    Args:
        alphabet: The labels; by default "a", "b" and "c".
        model: Draw `words_of(model)` instead, some of them repeatedly.
        min_size: The fewest words.
        max_size: The most words.
    """
    check_integer("min_size", min_size, minimum=0)
    check_integer("max_size", max_size, minimum=min_size)
    if alphabet is not None and model is not None:
        raise InvalidSetting("a model has its own alphabet, so give only one of the two")
    labels = list("abc" if alphabet is None else alphabet)
    ways = None if model is None else Covering(model)

    def sample(random: Random) -> list[_Word]:
        size, found = random.randint(min_size, max_size), list[_Word]()
        used = labels[: random.randint(1, len(labels) + 1)] if labels else []
        word: Callable[[Random], _Word]
        word = partial(_walk, ways) if ways else partial(_spliced, used, found)
        for count in range(size):
            own = random if count < _FRESH_WORDS else Random(random.randrange(256) + 256 * count)
            found.append(own.choice(found) if own.randrange(4) == 3 and found else word(own))
        return found

    return RANDOMS.map(sample)


def _walk(ways: Covering, random: Random) -> _Word:
    """Some steps at random, then the shortest way to a stop."""
    if not ways.starts:
        return ()
    state, word = random.choice(ways.starts), []
    for _ in range(random.randrange(min(2 * len(ways.endings), 24) + 4)):
        if onward := ways.onward[state]:
            label, state = random.choice(onward) if len(onward) > 1 else onward[0]
            word.append(label)
    return (*word, *ways.endings[state])


def _spliced(labels: list[Label], earlier: list[_Word], random: Random) -> _Word:
    """New labels, perhaps many times over, between a prefix and a suffix of an earlier word."""
    kind, length = random.randrange(8), random.randrange(6) if labels else 0
    new = tuple(random.choice(labels) for _ in range(length))
    old = random.choice(earlier or [()])
    cut = random.randint(0, len(old))
    kinds = *(new,) * 4, *(old[:cut] + new,) * 2, new + old[cut:], new * 8
    return kinds[kind][:_LONGEST]
