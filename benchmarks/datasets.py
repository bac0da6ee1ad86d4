"""The PAutomaC problems in a data folder. Only `train` may reach a learner."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from automata.arrays import Floats
from automata.formats.io import load
from automata.models.ma import AnyModel
from learning.data.metrics import Scorer, perplexity
from learning.data.readers.read import read_sample
from learning.data.readers.targets import read_solution
from learning.data.sample import Sample


@dataclass(frozen=True)
class Problem:
    """One problem of the competition (Verwer, Eyraud and de la Higuera, 2012)."""

    data: Path
    number: int

    def path(self, ending: str) -> Path:
        """One of the problem's four files."""
        return self.data / "pautomac" / f"{self.number}.pautomac{ending}"

    @cached_property
    def train(self) -> Sample:
        return read_sample(self.path(".train"))

    @cached_property
    def test(self) -> Sample:
        return read_sample(self.path(".test"))

    @cached_property
    def solution(self) -> Floats:
        return read_solution(self.path("_solution.txt"))

    @cached_property
    def truth(self) -> AnyModel:
        return load(self.path("_model.txt"), format="pautomac", alphabet=self.test.alphabet)

    def perplexity(self, model: Scorer) -> float:
        """The competition's score."""
        return perplexity(model, self.test, target=self.solution)

    def excess(self, model: Scorer) -> float:
        """How far the score is above the true model's, in per cent."""
        return 100 * (self.perplexity(model) / self.perplexity(self.truth) - 1)


def problems(data: Path) -> list[Problem]:
    """Every problem in the folder, in order."""
    numbers = sorted(int(path.name.split(".")[0]) for path in data.glob("pautomac/*.train"))
    return [Problem(data, number) for number in numbers]
