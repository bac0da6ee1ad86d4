"""Drawing the shapes on which algorithms go wrong.

A model is a skeleton (a chain, a tree, ...), perhaps deterministic, perhaps with useless, redundant
or cancelling states added, in any order of states. Every choice is an integer that is simplest at
zero. Each state makes the same choices in every skeleton, the first being whether it is there at
all, so Hypothesis can drop a state or simplify the skeleton and leave the rest as it was. It takes
fewer choices for simpler, so a dense state makes those too, before its own.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from random import Random
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from automata.errors import InvalidSetting, SemiringError
from automata.semirings.base import Semiring, T
from automata.settings import check_choice, check_integer
from automata.strategies.drafts import Draft

Shape: TypeAlias = Literal[
    "chain",
    "tree",
    "cycle",
    "series",
    "sparse",
    "dense",
    "arbitrary",
    "deterministic",
    "useless",
    "redundant",
    "cancelling",
]
SHAPES: tuple[Shape, ...] = get_args(Shape)
"""What `shape` may be."""

_Option = TypeVar("_Option")

MOST_STATES = 12
_MOST_DENSE_STATES = 4  # exact arithmetic on more is slow; formulas get one fewer
_MOST_CHOICES = 400  # Hypothesis refuses an example that takes a few thousand

# Each is listed as often as it should be drawn, the simplest first.
_SKELETONS: tuple[Shape, ...] = (
    *("chain",) * 4,
    *("tree",) * 4,
    *("cycle",) * 4,
    *("series",) * 3,
    *("sparse",) * 3,
    *("arbitrary",) * 2,
    *("dense",) * 3,
)
_ADDITIONS: tuple[tuple[Shape, ...], ...] = (
    *((),) * 15,
    ("useless",),
    ("useless",),
    ("redundant",),
    ("redundant",),
    ("redundant",),
    ("cancelling",),
    ("cancelling",),
    ("redundant", "cancelling", "useless"),
)
_ADDED_STATES: dict[Shape, tuple[int, ...]] = {
    "useless": (1, 2, 3, 4),
    "redundant": (1, 2),
    "cancelling": (1, 2),
}


class Chooser(Generic[T]):
    """Makes the choices for one model.

    They come from Hypothesis's `Random`, which shrinks like any strategy. Hypothesis would follow
    each model made of separate draws by six near copies, and leave too few for all the shapes.

    Args:
        semiring: Where the weights come from.
        random: The source of choices.
        palette: Weights other than zero, the plainest first.
        element: If given, it draws the weights in place of `palette`.
        minus_one: None if weights are not to cancel.
        dead_ends: Whether a state that is reached may lead to no stop.
    """

    def __init__(
        self,
        semiring: Semiring[T],
        random: Random,
        palette: Sequence[T],
        element: Callable[[], T] | None = None,
        minus_one: T | None = None,
        *,
        dead_ends: bool = True,
    ) -> None:
        self.semiring, self.minus_one = semiring, minus_one
        self._random, self._made = random, 0
        self._palette, self._element, self.dead_ends = palette, element, dead_ends

    def below(self, count: int) -> int:
        """An index; zero if there is no other."""
        self._made += 1
        if self._made == _MOST_CHOICES:  # the rest follow from one seed
            self._random = Random(self._random.randrange(1 << 16))
        return self._random.randrange(max(count, 1))

    def among(self, options: Sequence[_Option]) -> _Option:
        """One of `options`, which shrinks to the first."""
        return options[self.below(len(options))]

    @property
    def n_weights(self) -> int:
        """The size of the palette."""
        return len(self._palette)

    def weight(self, index: int | None = None) -> T:
        """A weight that is not zero, unless `element` keeps giving zero."""
        if self._element is None:
            return self.among(self._palette) if index is None else self._palette[index]
        tries = (self._element() for _ in range(4))
        return next((value for value in tries if value != self.semiring.zero), self.semiring.zero)

    def entry(self, *, zeros: bool = True) -> T:
        """A weight that is often zero. Without `zeros`, the same choice gives the same others."""
        if self._element is not None:
            return self._element() if zeros else self.weight()
        index = self.below(len(self._palette) * 3) - len(self._palette)
        if index < 0:
            return self.semiring.zero if zeros else self._palette[index]
        return self._palette[index // 2]

    def shuffled(self, draft: Draft[T]) -> Draft[T]:
        """`draft` with its states as they are, backwards, or in any order."""
        order, seed = list(range(draft.size)), self.below(128)
        if seed >= 64:
            Random(seed).shuffle(order)
        return draft.reordered(order[::-1] if 24 <= seed < 64 else order)


class _Plan(NamedTuple):
    skeleton: Shape
    additions: tuple[Shape, ...]
    deterministic: bool
    finals: int
    """From 0 to 3: how many more states are final than have to be."""
    several_starts: bool


@dataclass(frozen=True)
class ShapeRequest:
    """The models that a caller asked for. With no `most`, the size suits the skeleton."""

    shape: Shape | None
    least: int
    most: int | None

    @classmethod
    def checked(
        cls, shape: Shape | None, least: int, most: int | None, floor: int
    ) -> "ShapeRequest":
        """Refuses an unknown shape, a `least` below `floor`, and too few states for the shape."""
        check_choice("shape", shape, (*SHAPES, None))
        check_integer("min_states", least, minimum=floor)
        check_integer("max_states", most, minimum=least, optional=True)
        needed = 0 if shape is None else 1 + (shape in _ADDED_STATES)
        if most is not None and most < needed:
            raise InvalidSetting(f"the shape {shape!r} needs max_states of at least {needed}")
        return cls(shape, max(least, needed), most)

    def size(self, chooser: Chooser[T]) -> int:
        """A number of states, most often a large one."""
        sizes = range(self.least, self.largest + 1)
        return chooser.among(sorted([*sizes, *4 * list(sizes[len(sizes) // 2 :])]))

    def draft(self, chooser: Chooser[T], size: int, n_symbols: int, *, factored: bool) -> Draft[T]:
        """A model of the shape, with no more than `size` states and no fewer than `least`."""
        draft = Draft(chooser.semiring, n_symbols, factored)
        plan = _Plan(
            *self._outline(chooser, size, draft.n_matrices), chooser.below(4), chooser.below(2) == 1
        )
        counts: dict[Shape, int] = {}
        for addition in plan.additions:
            room = size - 1 - sum(counts.values())
            counts[addition] = max(0, min(chooser.among(_ADDED_STATES[addition]), room))
        added = sum(counts.values())
        size, least = size - added, max(self.least - added, min(size, 1))
        if plan.skeleton in ("dense", "arbitrary"):
            if self.most is None:
                most = _MOST_DENSE_STATES - chooser.semiring.symbolic
                size = max(least, min(size, 1 + size // 2, most))
            draft = _fill(draft, chooser, _states(chooser, least, size, n_symbols), plan, size)
        else:
            states = _states(chooser, least, size, n_symbols)
            _grow(draft, chooser, [own for own in states if own.present], plan)
        for _ in range(counts.get("redundant", 0)):
            _add_redundant(draft, chooser, deterministic=plan.deterministic)
        if self.shape is None and counts.get("redundant") and chooser.below(2):
            _tell_apart(draft, chooser, draft.size - 1)
        if counts.get("cancelling"):
            _cancel_between_labels(draft, chooser)
            add_cancelling(draft, chooser, counts["cancelling"])
        add_useless(draft, chooser, counts.get("useless", 0))
        return draft

    @property
    def largest(self) -> int:
        """The most states that a model can have."""
        return max(self.least, MOST_STATES) if self.most is None else self.most

    def _outline(
        self, chooser: Chooser[T], size: int, n_matrices: int
    ) -> tuple[Shape, tuple[Shape, ...], bool]:
        """The skeleton, what to add to it, and whether it is deterministic."""
        shape, skeleton = self.shape, chooser.among(_SKELETONS)
        additions, deterministic = chooser.among(_ADDITIONS), chooser.below(3) == 2
        more = chooser.among(_ADDITIONS)
        if skeleton in ("series", "sparse", "arbitrary"):  # they stay what they are
            additions = additions or more
        if n_matrices < 2 and (shape or skeleton) in ("tree", "series", "sparse"):
            deterministic = False  # no state could fork
        if shape == "cancelling" and chooser.minus_one is None:
            raise SemiringError(f"{chooser.semiring} has no minus one, so weights cannot cancel")
        if shape is None:
            if self.largest <= 2:
                return "arbitrary", (), False
            if size == 1 and skeleton in ("chain", "tree"):
                skeleton = "cycle"  # so that a chain can shrink to a loop
            if chooser.minus_one is None:
                additions = tuple(own for own in additions if own != "cancelling")
            return skeleton, additions, deterministic and skeleton != "dense"
        if shape in _SKELETONS:
            return shape, (), deterministic and shape not in ("dense", "arbitrary")
        if shape == "deterministic":
            return skeleton, (), True
        if skeleton in ("dense", "arbitrary"):  # whatever is added must join useful states
            return "dense", (shape,), False
        return skeleton, (shape,), deterministic


class _State(NamedTuple):
    """One state's choices: its arc from an earlier state, its final weight, and one more arc."""

    present: int
    link: int
    symbol: int
    weight: int
    final: int
    other_link: int
    other_symbol: int
    other_weight: int


def _states(chooser: Chooser[T], least: int, most: int, n_symbols: int) -> Iterator[_State]:
    """The choices of `most` states, of which at least `least` are present."""
    arc, absent = (n_symbols, chooser.n_weights), 0
    for _ in range(most):
        own = _State(*map(chooser.below, (24, 12, *arc, 4, 2 * most, *arc)))
        absent += not own.present
        yield own if most - absent >= least else own._replace(present=own.present or 1)


def _grow(draft: Draft[T], chooser: Chooser[T], states: list[_State], plan: _Plan) -> None:
    """Give each state an arc from an earlier one, then the further arcs that the skeleton has."""
    skeleton, deterministic = plan.skeleton, plan.deterministic

    def link(source: int, symbol: int, target: int, weight: int) -> None:
        free = draft.free_symbols(source) if deterministic else range(draft.n_matrices)
        if free and (place := (source, free[symbol % len(free)], target)) not in draft.arcs:
            draft.add_arc(*place, chooser.weight(weight))

    for state, own in enumerate(states):
        draft.add_state()
        _emit(draft, chooser, state)
        parent = state - 1
        if state and skeleton in ("tree", "sparse"):
            forks = skeleton == "tree" and 1 < state == len(states) - 1
            parent -= own.link % min(state, 4) or forks
            parent = state - 1 if deterministic and not draft.free_symbols(parent) else parent
        if state:
            link(parent, own.symbol, state, own.weight)
    leaves = set(range(draft.size)) - {source for source, _, _ in draft.arcs}
    first = 0  # of the component that is being built
    for state, own in enumerate(states):
        back = None
        if skeleton == "cycle" and state == draft.size - 1:
            back = 0
        elif skeleton == "series" and (own.link % 2 == 0 or state in (first + 2, draft.size - 1)):
            back, first = None if own.link == 6 and state > 1 else first, state + 1
        elif skeleton == "sparse" and own.other_link:
            back = own.other_link % draft.size
        if back is not None:
            link(state, own.other_symbol, back, own.other_weight)
        # Without stops along the way, many arcs back would make a typical word very long.
        if (
            state in leaves
            or own.final + plan.finals > 3
            or (skeleton == "sparse" and own.final > 1)
        ):
            draft.final[state] = chooser.weight(own.other_weight)
        more_starts = skeleton == "sparse" and not deterministic and plan.several_starts
        if not state or (more_starts and own.present > 16):
            draft.initial[state] = chooser.weight(own.weight)


def _emit(draft: Draft[T], chooser: Chooser[T], state: int) -> None:
    """In a factored model, let a state emit one label or two."""
    if row := draft.emissions[state]:
        choice = chooser.below(2 * len(row))
        for symbol in range(choice, choice + 1 + choice // len(row)):
            row[symbol % len(row)] = chooser.weight()


def _fill(
    draft: Draft[T], chooser: Chooser[T], states: Iterable[_State], plan: _Plan, size: int
) -> Draft[T]:
    """Pick every weight, those among the first states first, and keep the present states."""
    pick, deterministic = partial(chooser.entry, zeros=plan.skeleton != "dense"), plan.deterministic
    present = []
    for state, own in enumerate(states):
        present += [state] if own.present or (deterministic and not state) else []
        draft.add_state()
        draft.final[state] = pick()
        if not (deterministic and state):
            draft.initial[state] = pick()
        draft.emissions[state] = [pick() for _ in draft.emissions[state]]
        for symbol in range(draft.n_matrices):
            if deterministic:
                draft.add_arc(state, symbol, chooser.below(size), pick())
                continue
            for other in range(state + 1):
                draft.add_arc(state, symbol, other, pick())
                if other < state:
                    draft.add_arc(other, symbol, state, pick())
    return draft.reordered(present)


def _add_redundant(draft: Draft[T], chooser: Chooser[T], *, deterministic: bool) -> None:
    """A useful state whose future is that of another, or the sum of those of two."""
    places = list(draft.arcs)
    entering = Counter(target for _, _, target in places)
    shared = [own for own in places if entering[own[2]] + (own[2] == 0) > 1]
    if deterministic and shared:
        entry = chooser.among(shared)
        draft.split(entry[2], entry)
        return
    like, also = chooser.below(draft.size), chooser.below(2 * draft.size) - draft.size
    state = draft.add_state()
    if entries := [own for own in places if own[2] == like]:
        source, symbol, _ = chooser.among(entries)
        symbol = (draft.free_symbols(source) or [symbol])[0] if deterministic else symbol
        draft.add_arc(source, symbol, state, chooser.weight())
    else:
        draft.initial[state] = chooser.weight()
    draft.add_future(state, like)
    if also >= 0 and not (deterministic or draft.factored):
        draft.add_future(state, also)


def _tell_apart(draft: Draft[T], chooser: Chooser[T], state: int) -> None:
    """Change one label or one weight of a redundant state, so that it must not be merged."""
    if places := draft.leaving(state):
        _, symbol, target = place = chooser.among(places)
        weight = draft.arcs.pop(place)
        if (free := [own for own in draft.free_symbols(state) if own != symbol]) and chooser.below(
            2
        ):
            draft.add_arc(state, free[0], target, weight)
        else:
            draft.add_arc(state, symbol, target, chooser.weight())


def _cancel_between_labels(draft: Draft[T], chooser: Chooser[T]) -> None:
    """Perhaps give an arc its opposite on the next label, so that the summed matrix hides it."""
    if draft.arcs and draft.n_matrices > 1 and chooser.below(2) and chooser.minus_one is not None:
        source, symbol, target = place = chooser.among(list(draft.arcs))
        opposite = draft.semiring.multiply(draft.arcs[place], chooser.minus_one)
        draft.arcs[source, (symbol + 1) % draft.n_matrices, target] = opposite


def add_cancelling(draft: Draft[T], chooser: Chooser[T], count: int) -> None:
    """Copy a state, and enter the copy with the opposite weight, so that paths cancel.

    If `count` is two, both states are new, and the series stays as it was.
    """
    semiring, minus_one = draft.semiring, chooser.minus_one
    assert minus_one is not None
    starts = [state for state, weight in enumerate(draft.initial) if weight != semiring.zero]
    entries = [*draft.arcs, *((-1, 0, state) for state in starts or [0])]
    source, symbol, like = entry = chooser.among(entries)
    weight = draft.initial[like] if source < 0 else draft.arcs[entry]
    if count == 2:
        like, weight = chooser.below(draft.size), chooser.weight()
    copies = [draft.add_state() for _ in range(count)]
    for copy, own in zip(copies, [semiring.multiply(weight, minus_one), weight], strict=False):
        if source < 0:
            draft.initial[copy] = own
        else:
            draft.add_arc(source, symbol, copy, own)
    for copy in copies:
        draft.add_future(copy, like)


def add_useless(draft: Draft[T], chooser: Chooser[T], count: int) -> None:
    """Add short chains, perhaps with a loop, that cannot be reached or that lead to no stop."""
    useful = draft.size
    while count:
        length, dead_end = count - chooser.below(count), chooser.below(2) and chooser.dead_ends
        chain = [draft.add_state() for _ in range(length)]
        joint, loop = chooser.below(useful), chooser.below(2 * length) - length
        route = [joint, *chain] if dead_end else [*chain, joint]
        for source, target in [*pairwise(route), *[(chain[-1], chain[loop])] * (loop >= 0)]:
            symbol = chooser.among(draft.free_symbols(source) or [0])
            draft.add_arc(source, symbol, target, chooser.weight())
        for state in chain:
            _emit(draft, chooser, state)
        if not dead_end:
            draft.final[chooser.among(chain)] = chooser.entry()
        count -= length
