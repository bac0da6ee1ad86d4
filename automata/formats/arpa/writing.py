"""Writing an n-gram as an ARPA file, with every digit. Linear in the n-grams, times their order.

Defined for a model in back-off storage whose states are contexts. An interpolated n-gram is stored
so: an arc holds the whole interpolated probability, and a discount the share of the lower order.
The contexts are found by a breadth-first search, which also checks that the model has that form.
"""

import reprlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from automata.alphabet import UNKNOWN, Alphabet
from automata.arrays import Floats, Indices, offsets_of, ranges
from automata.errors import FormatError
from automata.files import FilePath
from automata.formats.arpa.contexts import BEGIN, END, NEVER, UNKNOWN_WORD
from automata.formats.openfst.symbol_tables import is_table_name
from automata.formats.text import FileOptions, Files
from automata.models.ma import AnyModel
from automata.storage.backoff import BackOff

Texts = NDArray[np.object_]

_ROUNDING = 1e-14


def write(model: AnyModel, path: FilePath, options: FileOptions) -> Files:
    """Each label is written as `str` prints it, and `UNKNOWN` as `<unk>`."""
    sections = list(_ArpaWriter(model).sections())
    lines = ["\\data\\", *(f"ngram {n}={len(own)}" for n, own in enumerate(sections, 1))]
    for order, entries in enumerate(sections, 1):
        lines += "", f"\\{order}-grams:", *entries
    return [(path, "\n".join([*lines, "", "\\end\\", ""]))]


class _ArpaWriter:
    def __init__(self, model: AnyModel) -> None:
        arcs, _, fallbacks, discounts = model.operators.stored_arcs()
        starts = np.flatnonzero(model.semiring.nonzero(model.initial))
        probable = model.semiring.arithmetic and model.initial[starts].tolist() == [1]
        if fallbacks is None or discounts is None or not probable:
            raise _no_ngram(f"not {model!r}")
        self._operators = BackOff(model.semiring, len(model.alphabet), arcs, fallbacks, discounts)
        self._start, self._final, self._names = int(starts[0]), model.final, _words(model.alphabet)
        self._offsets = offsets_of(np.bincount(arcs.sources, minlength=model.n_states))
        self._reached = np.zeros(model.n_states, np.bool_)
        self._reached[[0, self._start]] = True
        # An end is listed where backing off does not give it. KenLM wants its suffixes too.
        inherited = discounts * model.final[fallbacks]
        self._ends = ~np.isclose(model.final, inherited, rtol=_ROUNDING, atol=0) | (fallbacks < 0)
        ending = np.flatnonzero(self._ends & (fallbacks >= 0))
        while len(ending):
            ending = np.unique(fallbacks[ending])
            ending = ending[~self._ends[ending]]
            self._ends[ending] = True

    def sections(self) -> Iterator[list[str]]:
        """The entries of each order."""
        operators, start = self._operators, self._start
        entries, states, contexts = self._extended(np.array([0]), np.array([""], object))
        if start and operators.fallbacks[start] != 0:
            raise _no_ngram("but the start of this model is no context")
        listed = operators.own.symbols[: self._offsets[1]]
        entries += (f"{NEVER}\t{name}" for name in np.delete(self._names, listed))
        (discount,) = _logs(operators.discounts[[start]]) if start else ["0"]
        yield [f"{NEVER}\t{BEGIN}\t{discount}", *entries]
        if start:
            states, contexts = np.append(start, states), np.append(f"{BEGIN} ", contexts)
        elif not len(states):  # KenLM reads no file of unigrams alone
            yield [f"{_logs(self._final[:1])[0]}\t{BEGIN} {END}"]
        while len(states):
            entries, states, contexts = self._extended(states, contexts)
            yield entries

    def _extended(self, states: Indices, contexts: Texts) -> tuple[list[str], Indices, Texts]:
        """The entries that extend these contexts, and the contexts that are one word longer."""
        operators, counts = self._operators, self._offsets[states + 1] - self._offsets[states]
        arcs = operators.own.take(ranges(self._offsets[states], counts))
        # A new state falls back to where the shorter context goes. Any other arc goes there itself.
        is_new, shorter = ~self._reached[arcs.targets], operators.fallbacks[arcs.sources]
        expected = operators.resolve(np.maximum(shorter, 0), arcs.symbols)[0] * (shorter >= 0)
        longer = arcs.targets[is_new]
        onward = np.where(is_new, operators.fallbacks[arcs.targets], arcs.targets)
        if (onward != expected).any() or len(np.unique(longer)) < len(longer):
            raise _no_ngram("but the states of this model are not contexts")
        self._reached[longer] = True
        ngrams = np.repeat(contexts, counts) + self._names[arcs.symbols]
        tails = ngrams.copy()
        tails[is_new] += "\t" + _logs(operators.discounts[longer])
        ending = self._ends[states]
        ending[:1] |= not len(ngrams)  # so that no section is empty
        probabilities = np.append(arcs.weights, self._final[states[ending]])
        if (probabilities > 1 + _ROUNDING).any():
            raise _no_ngram(f"but this model has the weight {probabilities.max()}")
        entries = (
            _logs(np.minimum(probabilities, 1)) + "\t" + np.append(tails, contexts[ending] + END)
        )
        return entries.tolist(), longer, ngrams[is_new] + " "


def _words(alphabet: Alphabet) -> Texts:
    names = [UNKNOWN_WORD if label is UNKNOWN else str(label) for label in alphabet]
    taken = {BEGIN, END}
    for name in names:
        if name in taken or not is_table_name(name):
            cause = "is taken" if name in taken else "is empty or holds a blank"
            raise FormatError(
                f"a label cannot be written as the word {reprlib.repr(name)}, which {cause}; "
                "rename it in the sample, or save the model as JSON"
            )
        taken.add(name)
    return np.array(names, object)


def _logs(weights: Floats) -> Texts:
    for weight in weights[(weights < 0) | ((weights > 0) & (weights <= 10.0**NEVER))][:1]:
        raise FormatError(f"an ARPA file holds logs above {NEVER}, so not the weight {weight}")
    logs = np.log10(weights, out=np.full(len(weights), float(NEVER)), where=weights > 0)
    return np.array(list(map(repr, logs.tolist())), object)


def _no_ngram(cause: str) -> FormatError:
    return FormatError(f"an ARPA file holds one back-off n-gram, such as NGram learns, {cause}")
