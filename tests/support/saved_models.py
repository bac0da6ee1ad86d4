"""Small models of every class, storage and semiring, as the files of each format version hold."""

import datetime
import itertools
import math
from fractions import Fraction as F

import numpy as np
import sympy

from automata.alphabet import END, UNKNOWN
from automata.models.fma import FMA
from automata.models.language_model import LanguageModel
from automata.models.ma import MA
from automata.models.stochastic import HMM, PFA, Process, StoppingHMM
from automata.models.transducer import Transducer
from automata.semirings.base import Semiring
from automata.semirings.exact import BOOLEAN, NATURAL, RATIONAL
from automata.semirings.floats import LOG, NONNEGATIVE, REAL, TROPICAL, VITERBI
from automata.semirings.symbols import symbolic
from automata.storage.backoff import BackOff
from automata.storage.base import Arcs
from automata.storage.blocks import Blocks
from automata.storage.dense import Dense
from automata.storage.sparse import Sparse

LABELS = [
    *("7", 7, 2.0, -0.5, True, None, b"\x00\xff", "", 'é"\\\n', "\ud800", 10**30, math.inf),
    *(F(1, 3), datetime.date(2020, 2, 29), (), ("a", (1, END)), frozenset({1, "x"}), UNKNOWN),
]


def arcs(*rows):
    """Arcs from rows of source, symbol, target and weight."""
    return Arcs(*map(np.array, zip(*rows, strict=True)))


def words_up_to(alphabet, length):
    return [w for n in range(length + 1) for w in itertools.product(alphabet, repeat=n)]


def typed(value):
    if isinstance(value, tuple | frozenset):
        return type(value)(map(typed, value))
    return type(value), value


def contents(model):
    parts = getattr(model.operators, "parts", [model.operators])
    arrays = [model.initial, model.final, *model.operators.stored(), *model.operators.arcs()]
    return (
        (type(model), model.semiring, list(map(type, parts)), list(map(typed, model.alphabet))),
        typed(model.states),
        [list(map(typed, a.flat)) if a.dtype == object else a.tobytes() for a in arrays],
    )


class Sets(Semiring):
    name = "SETS"
    zero = frozenset()
    one = frozenset({""})

    def add(self, left, right):
        return left | right

    def multiply(self, left, right):
        return frozenset(x + y for x in left for y in right)


def examples():
    p, q = sympy.Symbol("p", positive=True), sympy.Symbol("q")
    inf, start = math.inf, np.array([1.0, 0.0])
    stop = np.array([0.25, 0.5])
    moves = [[2 / 3, 1 / 3], [1 / 5, 4 / 5]]
    sparse = Sparse(NONNEGATIVE, 2, 2, arcs((0, 0, 1, 0.75), (1, 1, 0, 0.5)))
    own = arcs((0, 0, 1, 0.5), (0, 1, 0, 0.25), (1, 0, 1, 0.375))
    back_off = BackOff(NONNEGATIVE, 2, own, np.array([-1, 0]), np.array([0.0, 0.5]))
    stopping = StoppingHMM(NONNEGATIVE, start, moves, {"a": [0.5, 0.25], "b": [0.25] * 2}, stop)
    dense = Dense(NONNEGATIVE, stopping.operators.dense())
    blocks = Blocks([sparse, back_off, stopping.operators, dense])
    large = np.arange(65.0 * 65).reshape(65, 65) / 7
    return {
        "real": MA(REAL, [1, -0.0], [5e-324, 1 / 3], {"a": [[-1e308, 0.1], [0, 2]]}),
        "large": MA(REAL, large[0], large[1], {"a": large}),
        "log": MA(LOG, [0, -inf], [-inf, -1e4], {"a": [[-0.1, 0.3], [-inf, -2]]}),
        "tropical": MA(TROPICAL, [0, inf], [inf, 2], {"a": [[1, -0.3], [inf, 2]]}),
        "viterbi": MA(VITERBI, [1, 0], [0, 1], {"a": [[0.5, 0.1], [0, 0.7]]}),
        "natural": MA(NATURAL, [1, 0], [0, 1], {"a": [[1, 7**6000], [0, 2]]}),
        "boolean": MA(BOOLEAN, [1, 0], [0, 1], {"a": [[1, 1], [0, 0]]}),
        "rational": PFA(RATIONAL, [1], [F(4, 7)], {"a": [[F(1, 7)]], "b": [[F(2, 7)]]}),
        "symbolic": MA(symbolic(p, q), [1, 0], [0, q / 3], {"a": [[p, 1 / (1 - p * q)], [0, -2]]}),
        "symbolic-pfa": PFA(symbolic(p), [1], [1 - p], {"a": [[p]]}),
        "factored": FMA(RATIONAL, [1, 0], [[0, 1], [F(-1, 3), 0]], {"a": [2, -1]}, [1, 1]),
        "stopping-hmm": stopping,
        "hmm": HMM(NONNEGATIVE, [0.25, 0.75], moves, {0: [0.9, 0.25], 1: [0.1, 0.75]}),
        "process": Process(NONNEGATIVE, [1], {"a": [[1 / 7]], "b": [[6 / 7]]}),
        "transducer": Transducer(NONNEGATIVE, [1], {("x", 0): [[1]], ("y", 1): [[1]]}),
        "sparse": PFA.from_operators("ab", start, sparse, stop),
        "back-off": PFA.from_operators("ab", start, back_off, stop),
        "blocks": PFA.from_operators("ab", np.tile(start, 4) / 4, blocks, np.tile(stop, 4)),
        "labels": MA(REAL, [1], [1], {label: [[at]] for at, label in enumerate(LABELS)}),
        "no-states": MA(RATIONAL, [], [], {"a": []}),
        "named-states": stopping.with_states(["idle", ("busy", 2)]),
        "language-model": LanguageModel.from_operators("ab", start, back_off, 0.75 * stop),
        "no-labels": PFA(NONNEGATIVE, [1], [1], {}),
    }
