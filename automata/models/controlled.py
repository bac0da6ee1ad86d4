"""Input-output models: automata over pairs, in which a word weighs P(outputs | inputs).

Every question is put to the process that draws each input evenly, so costs are a `Process`'s.
The pair `(input, MISSING)` sums over the outputs, and `MISSING` alone averages over the inputs too.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import ClassVar, cast

import numpy as np

from automata.alphabet import MISSING, Alphabet, FoundWord, Label, Word
from automata.arrays import Flags, Floats, Indices
from automata.engine.corpus.encoding import Corpus, OnUnknown, as_word, encode
from automata.engine.corpus.words import Words
from automata.errors import InvalidModel
from automata.models.distribution import Distribution, Seed, generator
from automata.models.filtering import Filter
from automata.models.ma import MA, K


class Controlled(MA[K], ABC):
    """What `Transducer` and `PSR` share."""

    stops: ClassVar[bool] = False

    def _validate(self) -> None:
        if not self.alphabet:
            raise InvalidModel("a transducer needs at least one pair (input, output)")
        if self.inputs and is_masked(self.alphabet).any():
            raise InvalidModel("MISSING marks an output that was not seen, so it has no matrix")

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
    def _masked(self) -> Alphabet:
        return self.alphabet.union((given, MISSING) for given in self.inputs)

    @abstractmethod
    def _evenly(self, *, masked: bool) -> Distribution:
        """The pairs when inputs are drawn evenly; if `masked`, half the outputs are `MISSING`."""

    def _process_for(self, words: Words) -> Distribution:
        """The process for words over `_masked`."""
        return self._evenly(masked=words.symbols.max(initial=0) >= len(self.alphabet))

    def log_prob(self, words: Iterable[Word], *, unknown: OnUnknown = "raise") -> Floats:
        """For each word of pairs, the log-probability of its outputs given its inputs."""
        encoded = encode(words, self._masked, unknown)
        process = self._process_for(encoded.words)
        logs = process.log_prob(Corpus(process.alphabet, encoded.words, encoded.finished))
        logs[encoded.with_unknown] = -math.inf
        choices = len(self.inputs) * (1 + (len(process.alphabet) > len(self.alphabet)))
        return np.minimum(logs + encoded.words.seen_lengths * math.log(choices), 0)

    def _after(self, history: Word) -> Filter:
        word = as_word(history)
        return self._process_for(encode([word], self._masked).words).filter(word)

    def next_output(self, history: Word, given: Label) -> dict[Label, float]:
        """The distribution of the answer to the input `given`, after the pairs in `history`."""
        answers = self._answers(self._after(history).next_symbol(), given)
        return dict.fromkeys(self.outputs, 0.0) | answers

    def respond(self, inputs: Word, *, history: Word = (), seed: Seed = None) -> FoundWord:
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
