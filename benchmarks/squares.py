"""How closely `Quadratic` recovers random sources of its own kind, in nats a symbol on fresh words.

python -m benchmarks.squares [--sizes 2 3 4] [--seeds 0 1] [--choose]
"""

import time

import numpy as np

from automata.algebra.constructions.squares import square
from automata.alphabet import Alphabet
from automata.models.ma import MA
from automata.models.square import Square
from automata.semirings.floats import REAL, spectral_radius
from automata.storage.dense import Dense
from benchmarks.common import header, parser, row
from learning.data.metrics import log_loss
from learning.data.sample import Sample
from learning.moments.quadratic import Quadratic

_LABELS = (2, 3, 5)


def random_square(size: int, n_labels: int, *, stops: bool, seed: int) -> Square:
    """A root with Gaussian weights, scaled to end its words, or made orthonormal for a process."""
    random, alphabet = np.random.default_rng([size, n_labels, seed]), Alphabet(range(n_labels))
    initial, final = random.normal(size=(2, size))
    matrices = random.normal(size=(n_labels, size, size))
    if stops:
        radius = spectral_radius(np.sum([np.kron(own, own) for own in matrices], axis=0))
        matrices *= np.sqrt(random.uniform(0.7, 0.95) / radius)
        return square(MA.from_operators(alphabet, initial, Dense(REAL, matrices), final))
    columns = np.linalg.qr(matrices.reshape(-1, size)).Q.reshape(matrices.shape)
    operators = Dense(REAL, columns.transpose(0, 2, 1).copy())
    initial /= np.linalg.norm(initial)
    return Square(MA.from_operators(alphabet, initial, operators, 0 * final), stops=False)


def excess(source: Square, size: int | None) -> float:
    """After 20,000 words, or 4,000 beginnings of 30 symbols."""
    count, length = (20_000, None) if source.stops else (4000, 30)
    train, test = (
        Sample(source.sample(count, seed=seed, length=length), alphabet=source.alphabet)
        for seed in (0, 1)
    )
    model = Quadratic(size, stopping=source.stops).fit(train).model
    return log_loss(model, test) - log_loss(source, test)


def main() -> None:
    """Print a row for each kind and size, over several alphabets and seeds."""
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--sizes", nargs="+", type=int, default=[2, 3, 4, 6])
    arguments.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    arguments.add_argument("--choose", action="store_true", help="leave the size to the learner")
    options = arguments.parse_args()
    header("Kind", "States", "Within 0.01", "Median", "Worst", "CPU seconds a source")
    for stops in (True, False):
        for size in options.sizes:
            start = time.process_time()
            losses = [
                excess(
                    random_square(size, labels, stops=stops, seed=seed),
                    None if options.choose else size,
                )
                for labels in _LABELS
                for seed in options.seeds
            ]
            close = f"{sum(loss < 0.01 for loss in losses)} of {len(losses)}"
            spent = (time.process_time() - start) / len(losses)
            figures = (f"{own:.4f}" for own in (np.median(losses), max(losses)))
            row("QWA" if stops else "Norm-OOM", size, close, *figures, spent)


if __name__ == "__main__":
    main()
