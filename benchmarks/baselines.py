"""What a user would write in plain NumPy: one small matrix product a symbol, with scaling."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from automata.alphabet import Label
from automata.arrays import Floats, Weights
from automata.models.ma import AnyModel
from automata.storage.factored import Factored

Word = Sequence[Label]


class Plain:
    """A model as a dictionary of NumPy or SciPy matrices."""

    def __init__(self, model: AnyModel) -> None:
        self.initial, self.final, operators = model.initial, model.final, model.operators
        self.emissions: dict[Label, Weights] = {}
        if isinstance(operators, Factored):
            self.emissions = dict(zip(model.alphabet, operators.emissions, strict=True))
            self.matrices = dict.fromkeys(model.alphabet, operators.transition)
        else:
            self.matrices = {label: model.matrix(label) for label in model.alphabet}
        ones = np.ones(model.n_states, model.initial.dtype)
        leaving = [self._back(label, ones) for label in model.alphabet]
        self.table = np.array([*leaving, self.final]).T

    def _step(self, row: Weights, label: Label) -> Weights:
        emitted = row * self.emissions[label] if self.emissions else row
        return np.asarray(emitted @ self.matrices[label])

    def _back(self, label: Label, column: Weights) -> Weights:
        moved = self.matrices[label] @ column
        return np.asarray(moved * self.emissions[label] if self.emissions else moved)

    def _forward(self, word: Word) -> Iterator[tuple[Floats, float]]:
        row = self.initial
        yield row, 1.0
        for label in word:
            row = self._step(row, label)
            total = row.sum()
            row = row / total
            yield row, total

    def weights(self, words: Iterable[Word]) -> list[object]:
        weights: list[object] = []
        for word in words:
            row = self.initial
            for label in word:
                row = self._step(row, label)
            weights.append(row @ self.final)
        return weights

    def surprisal(self, words: Iterable[Word]) -> list[Floats]:
        results = []
        for word in words:
            rows, totals = zip(*self._forward(word), strict=True)
            results.append(-np.log([*totals[1:], rows[-1] @ self.final]))
        return results

    def log_prob(self, words: Iterable[Word]) -> Floats:
        return np.array([-steps.sum() for steps in self.surprisal(words)])

    def next_symbols(self, words: Iterable[Word]) -> Floats:
        return np.array([list(self._forward(word))[-1][0] @ self.table for word in words])

    def posteriors(self, words: Iterable[Word]) -> list[Floats]:
        results = []
        for word in words:
            columns = [self.final]
            for label in reversed(word):
                column = self._back(label, columns[-1])
                columns.append(column / column.sum())
            joint = np.array([row for row, _ in self._forward(word)]) * columns[::-1]
            results.append(joint / joint.sum(axis=1, keepdims=True))
        return results

    def viterbi(self, words: Iterable[Word]) -> list[list[int]]:
        paths = []
        for word in words:
            row, backs = self.initial, []
            for label in word:
                emitted = row * self.emissions[label] if self.emissions else row
                scores = emitted[:, None] * self.matrices[label]
                backs.append(scores.argmax(axis=0))
                row = scores.max(axis=0) / scores.max()
            path = [int((row * self.final).argmax())]
            for back in reversed(backs):
                path.append(back[path[-1]])
            paths.append(path[::-1])
        return paths
