"""Exact learning of a rational series from membership and equivalence queries.

Defined over any exact field. With a teacher, the result is the minimal automaton, after at most one
equivalence query for each state. Without one, random words stand in for the teacher.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice, product
from typing import Any

import numpy as np

from automata.alphabet import Alphabet, Label, Word
from automata.engine.corpus.encoding import as_word
from automata.errors import Argument, InvalidSetting, LimitExceeded, SemiringError
from automata.models.ma import MA, AnyModel
from automata.semirings.base import AnyField, F, Field
from automata.semirings.static import Accepting, V
from automata.settings import check_integer
from learning.active.table import ObservationTable, Symbols, UnluckyPrime
from learning.fit import Fit
from learning.progress import report

_FIRST_BATCH = 32  # of tests; a wrong hypothesis usually fails one of the first
_RECALLED = 100
_MEAN_LENGTHS = 1, 3, 10, 30


def learn_from_queries(
    function: Callable[[tuple[Any, ...]], V | np.bool_],
    alphabet: Iterable[Label],
    semiring: Accepting[F, V],
    *,
    counterexample: Callable[[MA[F]], Word | None] | None = None,
    max_states: int = 200,
    tests: int = 5000,
    seed: int = 0,
) -> Fit[MA[F]]:
    """The minimal automaton that weighs each word as `function` does. No word is asked twice.

    `fit.settings` has the numbers of `membership_queries` and `equivalence_queries`.

    Args:
        function: Gives the weight of a tuple of labels. True and False stand for 1 and 0.
        alphabet: The labels.
        semiring: An exact field, such as `RATIONAL`, `finite_field(2)` or `symbolic("p")`.
        counterexample: The teacher. Given a hypothesis, it returns a word that the hypothesis
            weighs wrongly, or None. Without one, the result has only passed `tests` words.
        max_states: Past this, raise `LimitExceeded`: the function may have no automaton.
        tests: Without a teacher, how many words the last hypothesis must get right. They are the
            shortest words, and random ones that start in each state.
        seed: For the random words.

    >>> from automata import RATIONAL
    >>> binary = learn_from_queries(lambda word: int("0" + "".join(word), 2), "01", RATIONAL).model
    >>> binary.n_states, int(binary("101010"))
    (2, 42)
    """
    if not (isinstance(semiring, Field) and semiring.exact):
        raise SemiringError(
            f"learning from queries needs an exact field, which {semiring} is not; use RATIONAL, "
            "or for floats give model_hankel to Spectral"
        )
    if not (callable(function) and (counterexample is None or callable(counterexample))):
        raise InvalidSetting("the function and the teacher must be callable")
    check_integer("max_states", max_states, minimum=0)
    check_integer("tests", tests, minimum=1)
    check_integer("seed", seed, minimum=0)
    oracle = _Oracle(function, Alphabet(alphabet), semiring.working)
    table = ObservationTable(oracle.__getitem__, oracle.alphabet, semiring.working)
    learner = _Learner(table, oracle, np.random.default_rng(seed), counterexample, tests)
    try:
        model = learner.learnt(max_states)
    except UnluckyPrime:
        table.image = table.field
        model = learner.learnt(max_states)
    counts = {"membership_queries": len(oracle), "equivalence_queries": learner.rounds}
    return Fit(model, "learn_from_queries", True, settings={"n_states": model.n_states, **counts})


@dataclass
class _Learner:
    """The loop of hypotheses and counterexamples."""

    table: ObservationTable
    oracle: "_Oracle"
    random: np.random.Generator
    teacher: Callable[[AnyModel], Word | None] | None
    tests: int
    rounds: int = 0

    def learnt(self, max_states: int) -> AnyModel:
        table = self.table
        words: list[Symbols] = []
        while True:
            table.close()
            report("states found", len(table.prefixes))
            if len(table.prefixes) > max_states:
                raise LimitExceeded(
                    f"the function needs more than {max_states:,} states, so it may not be "
                    "rational; if it is, raise ",
                    Argument("max_states"),
                )
            hypothesis, asked = table.hypothesis(table.image), list(self.oracle)
            # Words that have been asked already cost no query, and often refute the hypothesis.
            words += [asked[place] for place in self.random.integers(len(asked), size=_RECALLED)]
            if not (words := table.refuting(hypothesis, words + self._probes())):
                self.rounds += 1
                hypothesis, words = self._equivalence_query(hypothesis)
            if not words:
                return hypothesis
            for word in words[: 1 + hypothesis.n_states // 2]:
                table.refine(hypothesis, word)

    def _probes(self) -> list[Symbols]:
        """A random word from each state, to try before the teacher is asked.

        A teacher's counterexample often adds a single state. Where a hypothesis is far off, many
        of these refute it, so the number of states grows geometrically.
        """
        if self.teacher is None or not (n_symbols := len(self.oracle.alphabet)):
            return []
        prefixes = self.table.prefixes
        # The columns may hold every word of up to log n symbols, which would all pass.
        shape = len(prefixes), 2 * len(prefixes).bit_length()
        tails = self.random.integers(n_symbols, size=shape).tolist()
        return [(*prefix, *tail) for prefix, tail in zip(prefixes, tails, strict=True)]

    def _equivalence_query(self, image: AnyModel) -> tuple[AnyModel, list[Symbols]]:
        """Counterexamples, and what they refute. If there are none, that is over the field."""
        table = self.table
        if self.teacher is None:
            tests, size = self._tests(), _FIRST_BATCH
            while batch := list(islice(tests, size)):
                if failed := table.refuting(image, batch):
                    return image, failed
                size *= 2
        exact = image if table.image is table.field else table.hypothesis(table.field)
        if self.teacher is None:  # an error may have been a multiple of the prime
            return exact, [] if table.image_is_faithful else table.refuting(exact, self.oracle)
        if (word := self.teacher(exact)) is None:
            return exact, []
        if not (
            failed := table.refuting(exact, [tuple(map(exact.alphabet.symbol, as_word(word)))])
        ):
            raise InvalidSetting(
                f"the teacher gave {word!r} as a counterexample, but the function and the "
                f"hypothesis both weigh it {exact(word)}"
            )
        return exact, failed

    def _tests(self) -> Iterator[Symbols]:
        """The shortest words, in turn with words made of a prefix, a random middle and a suffix.

        This is the randomised W-method. Counters are seldom met by chance, so other words repeat
        one short word, and then another as often, past the number of states.
        """
        if not (n_symbols := len(self.oracle.alphabet)):
            return
        prefixes, suffixes = self.table.prefixes or [()], self.table.suffixes
        random, total = self.random, self.tests
        shortest = (word for size in count() for word in product(range(n_symbols), repeat=size))

        def drawn(length: int) -> Symbols:
            return tuple(random.integers(n_symbols, size=length).tolist())

        lengths = random.geometric(1 / (1 + random.choice(_MEAN_LENGTHS, total))) - 1
        starts, ends = (random.integers(len(own), size=total) for own in (prefixes, suffixes))
        for test, length in enumerate(lengths.tolist()):
            if test % 4 == 0 and test < n_symbols * 512:
                yield next(shortest)
            elif test % 8 == 1:
                times, size = length + int(random.integers(len(prefixes) + 1)), 1 + test // 8 % 2
                yield drawn(size) * times + drawn(test // 16 % 2) + drawn(size) * times
            else:
                yield prefixes[starts[test]] + drawn(length) + suffixes[ends[test]]


class _Oracle(dict[Symbols, object]):
    """The weights of the words that have been asked; looking up another asks it."""

    def __init__(
        self, function: Callable[[tuple[Any, ...]], object], alphabet: Alphabet, field: AnyField
    ) -> None:
        self.function, self.alphabet, self.field = function, alphabet, field

    def __missing__(self, symbols: Symbols) -> object:
        answer = self.function(word := tuple(map(self.alphabet.__getitem__, symbols)))
        try:
            weight = self.field.coerce(
                int(answer) if isinstance(answer, bool | np.bool_) else answer
            )
        except (TypeError, ValueError) as error:
            raise SemiringError(
                f"the function gave {answer!r} for {word}, which is not in {self.field}: {error}"
            ) from error
        self[symbols] = weight
        return weight
