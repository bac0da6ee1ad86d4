"""Input-output models: automata over pairs, in which a word weighs P(outputs | inputs).

Every question is put to the process that draws each input evenly, so costs are a `Process`'s.
The pair `(input, MISSING)` sums over the outputs, and `MISSING` alone averages over the inputs too.
"""

# mypy: disable-error-code="no-overload-impl"

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, SupportsFloat, cast, overload

import numpy as np

from automata.alphabet import MISSING, Alphabet, Label, Word
from automata.arrays import Flags, Floats, Indices
from automata.engine.corpus.encoding import Corpus, OnUnknown, as_word, encode
from automata.engine.corpus.words import Words
from automata.errors import InvalidModel
from automata.models.arguments import ArcList, ByState, Labels, Matrices, Matrix, Values, Vector
from automata.models.building import L
from automata.models.distribution import Seed, generator
from automata.models.filtering import Filter
from automata.models.ma import K2, MA, ExactModel
from automata.models.stochastic import Process, unit_final_weights
from automata.semirings.base import P2, FloatP, P
from automata.semirings.static import Accepting, V
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse, joined


class Transducer(MA[P]):
    """A machine that answers each input with one random output, and moves to a random state.

    Takes the arguments of `Process`. Each label is a pair `(input, output)`, and the matrices of
    any one input sum to a matrix whose rows sum to one.
    """

    stops: ClassVar[bool] = False

    @overload
    def __init__(
        self: "Transducer[FloatP]",
        semiring: FloatP,
        initial: Vector[SupportsFloat],
        matrices: Matrices[SupportsFloat],
    ) -> None: ...
    @overload
    def __init__(
        self, semiring: Accepting[P, V], initial: Vector[V], matrices: Matrices[V]
    ) -> None: ...
    def __init__(  # type: ignore[misc]
        self, semiring: P, initial: Vector[Any], matrices: Mapping[L, Matrix[Any]]
    ) -> None:
        super().__init__(semiring, initial, unit_final_weights(semiring, initial), matrices)

    def _validate(self) -> None:
        if not self.alphabet:
            raise InvalidModel("a transducer needs at least one pair (input, output)")
        if self.inputs and is_masked(self.alphabet).any():
            raise InvalidModel("MISSING marks an output that was not seen, so it has no matrix")
        for given, symbols in self._by_input.items():
            _, initial, operators, final = self.working
            labels = [self.alphabet[each] for each in symbols]
            try:
                Process.from_operators(labels, initial, operators.relabelled(symbols), final)
            except InvalidModel as error:
                raise InvalidModel(f"for the input {given!r}, {error}") from error

    @cached_property
    def _by_input(self) -> dict[Label, Indices]:
        inputs, _ = sides(self.alphabet)
        symbols: dict[Label, list[int]] = {given: [] for given in inputs}
        for symbol, pair in enumerate(self.alphabet):
            symbols[cast(tuple[Label, Label], pair)[0]].append(symbol)
        return {given: np.array(own, np.int64) for given, own in symbols.items()}

    @cached_property
    def inputs(self) -> Alphabet:
        """The first members of the pairs."""
        return sides(self.alphabet)[0]

    @cached_property
    def outputs(self) -> Alphabet:
        """The second members of the pairs."""
        return sides(self.alphabet)[1]

    @cached_property
    def process(self) -> Process[P]:
        """The pairs that result when each input is drawn evenly. It has the same `posterior`."""
        semiring = self.semiring
        counts = semiring.sum(
            semiring.full((self.n_states, len(self.inputs)), semiring.one), axis=1
        )
        operators = self.operators.scaled(semiring.divide(self.final, counts), self.final)
        return Process.from_operators(self.alphabet, self.initial, operators, self.final)

    @cached_property
    def masked_process(self) -> Process[P]:
        """`process`, with each output replaced by `MISSING` half of the time."""
        semiring, seen = self.semiring, self.process.operators.arcs()
        symbols = len(self.alphabet) + input_of(self.alphabet)[seen.symbols]
        arcs = joined([seen, seen._replace(symbols=symbols)])
        halves = semiring.divide(self.final, semiring.plus(self.final, self.final))
        operators = Sparse(semiring, len(self._masked), self.n_states, arcs).scaled(
            halves, self.final
        )
        if self.operators.as_arrays():
            operators = Dense(semiring, operators.dense())
        return Process.from_operators(self._masked, self.initial, operators, self.final)

    @cached_property
    def _masked(self) -> Alphabet:
        return self.alphabet.union((given, MISSING) for given in self.inputs)

    def _process_for(self, words: Words) -> Process[P]:
        """The process for words over `_masked`."""
        masked = words.symbols.max(initial=0) >= len(self.alphabet)
        return self.masked_process if masked else self.process

    def log_prob(self, words: Iterable[Word], *, unknown: OnUnknown = "raise") -> Floats:
        """For each word of pairs, the log-probability of its outputs given its inputs."""
        encoded = encode(words, self._masked, unknown)
        process = self._process_for(encoded.words)
        logs = process.log_prob(Corpus(process.alphabet, encoded.words, encoded.finished))
        logs[encoded.with_unknown] = -math.inf
        choices = len(self.inputs) * (1 if process is self.process else 2)
        return np.minimum(logs + encoded.words.seen_lengths * math.log(choices), 0)

    def _after(self, history: Word) -> Filter:
        word = as_word(history)
        return self._process_for(encode([word], self._masked).words).filter(word)

    def next_output(self, history: Word, given: Label) -> dict[Label, float]:
        """The distribution of the answer to the input `given`, after the pairs in `history`."""
        answers = self._answers(self._after(history).next_symbol(), given)
        return dict.fromkeys(self.outputs, 0.0) | answers

    def respond(self, inputs: Word, *, history: Word = (), seed: Seed = None) -> tuple[Label, ...]:
        """Draw an output for each of `inputs`, after the pairs in `history`."""
        random, state, drawn = generator(seed), self._after(history), []
        for given in as_word(inputs):
            answers = self._answers(state.next_symbol(), given)
            drawn.append(list(answers)[random.choice(len(answers), p=list(answers.values()))])
            state.update((given, drawn[-1]))
        return tuple(drawn)

    def _answers(self, pairs: Mapping[Label, float], given: Label) -> dict[Label, float]:
        if given not in self.inputs:
            raise self.inputs.refusal(given)
        own = [cast(tuple[Label, Label], self.alphabet[each]) for each in self._by_input[given]]
        total = sum(pairs[pair] for pair in own)
        return {pair[1]: pairs[pair] / total for pair in own}

    if TYPE_CHECKING:  # inherited methods, with the results that this class gives

        @overload  # type: ignore[override]
        @classmethod
        def from_arcs(
            cls,
            semiring: FloatP,
            initial: ByState[SupportsFloat],
            final: ByState[SupportsFloat],
            arcs: ArcList[SupportsFloat],
            *,
            alphabet: Labels = None,
            epsilon: Label = None,
        ) -> "Transducer[FloatP]": ...
        @overload
        @classmethod
        def from_arcs(
            cls,
            semiring: Accepting[P2, V],
            initial: ByState[V],
            final: ByState[V],
            arcs: ArcList[V],
            *,
            alphabet: Labels = None,
            epsilon: Label = None,
        ) -> "Transducer[P2]": ...

        @overload
        def over(self, semiring: FloatP, *, at: Values = None) -> "Transducer[FloatP]": ...
        @overload
        def over(self: ExactModel, semiring: P2, *, at: Values = None) -> "Transducer[P2]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> MA[K2]: ...


def sides(pairs: Iterable[Label]) -> tuple[Alphabet, Alphabet]:
    """The inputs and the outputs of `pairs`, each in order of appearance."""
    inputs: dict[Label, None] = {}
    outputs: dict[Label, None] = {}
    for pair in pairs:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InvalidModel(
                f"the label {pair!r} is not a pair (input, output); "
                "zip(inputs, outputs) makes a word of pairs"
            )
        inputs[pair[0]] = outputs[pair[1]] = None
    if MISSING in inputs:
        raise InvalidModel("a pair's input cannot be MISSING; write MISSING for the whole pair")
    outputs.pop(MISSING, None)
    return Alphabet(list(inputs)), Alphabet(list(outputs))


def input_of(pairs: Alphabet) -> Indices:
    """For each pair, the position of its input among those of `sides`."""
    numbers = sides(pairs)[0].symbols
    return np.array([numbers[cast(tuple[Label, Label], pair)[0]] for pair in pairs], np.int64)


def is_masked(pairs: Alphabet) -> Flags:
    """For each pair, whether its output is `MISSING`."""
    return np.array([cast(tuple[Label, Label], pair)[1] is MISSING for pair in pairs], np.bool_)
