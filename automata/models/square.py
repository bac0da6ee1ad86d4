"""A distribution that is the square of a signed series: a QWA or, if it never stops, a Norm-OOM."""

from functools import cached_property

import numpy as np

from automata.alphabet import Word
from automata.arrays import Floats
from automata.engine.backends.base import LEAST_FLOOR, Backend
from automata.errors import InvalidModel
from automata.models.clipped import Clipped
from automata.models.ma import MA, StandsForModel, model_of
from automata.models.parts import Parts
from automata.models.stochastic import TOLERANCE
from automata.semirings.floats import REAL, Real


class Square(Clipped, StandsForModel):
    """Gives a word the square of its weight in `root`. Made by `square`, and by `Quadratic`.

    It scores, predicts and samples on the root's n states. `model` is the same distribution as an
    ordinary automaton with n^2 states, and is built when it is first read. The algebra takes a
    square for that automaton.

    Args:
        root: An automaton in normal form, in which the probability of a prefix is the squared
            length of its forward vector. So the initial vector has length one, and the matrices
            and the final vector, side by side, have orthonormal rows.
        stops: Whether words end. If not, the final weights are zero.
    """

    names = None
    """The states of `model` are numbered."""

    def __init__(self, root: MA[Real], *, stops: bool = True) -> None:
        self.root: MA[Real] = model_of(root).over(REAL)
        self.alphabet, self.stops, self.floor = root.alphabet, stops, LEAST_FLOOR
        initial, final = self.root.initial, self.root.final
        with np.errstate(all="ignore"):
            errors = np.append(self._grams.sum(axis=0) - np.eye(len(final)), initial @ initial - 1)
        if not np.abs(errors).max() < TOLERANCE or final.any() != stops:
            raise InvalidModel("the root of a square is not in normal form; `square` puts it there")

    @property
    def n_states(self) -> int:
        """The number of states of the root."""
        return self.root.n_states

    @cached_property
    def model(self) -> MA[Real]:  # type: ignore[override]
        """The automaton whose weights are the probabilities of words or, in a process, prefixes."""
        pairs = self.root.hadamard(self.root)
        if self.stops:
            return pairs
        return MA.from_operators(*pairs.parts._replace(final=np.eye(self.n_states).ravel()))

    @property
    def semiring(self) -> Real:
        """`REAL`."""
        return REAL

    @property
    def parts(self) -> Parts:
        """Those of `model`."""
        return self.model.parts

    def __call__(self, word: Word) -> float:
        """The weight of `word` in `model`."""
        return float(np.exp(self.log_prob([word])[0]))

    @cached_property
    def table(self) -> Floats:  # type: ignore[override]
        """For each state of `model`, the weight of going on with each symbol, then of stopping."""
        return self._grams.reshape(len(self.alphabet) + 1, -1).T.copy()

    @property
    def _grams(self) -> Floats:
        matrices, final = self.root.operators.dense(), self.root.final
        return np.concatenate([matrices @ matrices.transpose(0, 2, 1), [np.outer(final, final)]])

    @cached_property
    def backend(self) -> Backend:
        """The engine's view of this model."""
        from automata.engine.backends.squares import SquareBackend

        root = self.root
        return SquareBackend(root.initial, root.operators, root.final, stops=self.stops)

    def __getstate__(self) -> dict[str, object]:
        return {name: vars(self)[name] for name in ("root", "alphabet", "stops", "floor")}

    def __repr__(self) -> str:
        return f"<square of {repr(self.root).strip('<>')}>"
