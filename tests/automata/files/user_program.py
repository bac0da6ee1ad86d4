"""A user's program, for `test_typing.py`. Exactly the lines marked `wrong` fail, statically too."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar, assert_type

import numpy as np
import scipy.sparse
import sympy  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray

import automata as au
import learning
from automata import (
    BOOLEAN, FMA, HMM, LOG, MA, NATURAL, NONNEGATIVE, PFA, RATIONAL, REAL, TROPICAL, VITERBI,
    Boolean, Field, Log, Natural, NonNegative, Ordered, Process, Rational, Real, Semiring,
    StoppingHMM, Symbolic, Transducer, Tropical, Viterbi,
)  # fmt: skip
from automata import strategies
from automata.laws import check_equivalent, check_minimise, check_renormalise, path_sum
from learning import EM, OnlineEM

Floats = NDArray[np.float64]
K = TypeVar("K", bound=Semiring[Any])
P = TypeVar("P", bound=Ordered[Any])
R = TypeVar("R", bound=Semiring[float])
half = Fraction(1, 2)
p = sympy.Symbol("p")


class Widest(Semiring[int]):
    zero, one = 0, 100
    accepts: int

    def coerce(self, value: object) -> int:
        if not isinstance(value, int):
            raise ValueError("widths are integers")
        return value

    def add(self, left: int, right: int) -> int:
        return max(left, right)

    def multiply(self, left: int, right: int) -> int:
        return min(left, right)


class Sets(Semiring[frozenset[str]]):
    zero, one = frozenset[str](), frozenset("xy")

    def add(self, left: frozenset[str], right: frozenset[str]) -> frozenset[str]:
        return left | right

    def multiply(self, left: frozenset[str], right: frozenset[str]) -> frozenset[str]:
        return left & right


class Integers(Semiring[int]):
    zero, one = 0, 1

    @property
    def embedding_field(self) -> Rational:
        return RATIONAL

    def add(self, left: int, right: int) -> int:
        return left + right

    def multiply(self, left: int, right: int) -> int:
        return left * right


# Building
exact = assert_type(MA(RATIONAL, [1], [half], {"a": [[half]]}), MA[Rational])
real = assert_type(MA(REAL, [1], [half], {"a": [[0.5]]}), MA[Real])
costs = assert_type(MA(TROPICAL, [0], [0], {"a": [[math.inf]]}), MA[Tropical])
best = assert_type(costs.over(VITERBI), MA[Viterbi])
assert_type(au.minimise(MA(au.finite_field(7), [1], [half], {"a": [[9]]}))("a"), int)
assert_type(au.total_weight(MA(au.COMPLEX, [1], [half], {"a": [[0.5j]]})), complex)
paired = MA(au.expectation(RATIONAL), [1], [(1, 2)], {"a": [[(half, 1)]]})
assert_type(paired("a")[1], Fraction)
assert_type(au.equivalent(paired, paired), bool)
MA(au.finite_field(7), [1], [0.5], {})  # wrong
counts = assert_type(MA.from_words(NATURAL, {"a": 1, "ab": np.int64(2)}), MA[Natural])
nfa = assert_type(MA.from_arcs(BOOLEAN, {0: 1}, {0: True}, [(0, "a", 0, np.True_)]), MA[Boolean])
coin = assert_type(PFA(au.symbolic(p), [1], [1 - p], {"a": [[p]]}), PFA[Symbolic])
pipes = assert_type(MA(Widest(), [1], [1], {"a": [[1]]}), MA[Widest])
sets = MA(Sets(), [frozenset("x")], [frozenset("x")], {"a": [[frozenset("xy")]]})
whole = MA(Integers(), [1], [-1], {"a": [[2]]})
pfa = assert_type(PFA(RATIONAL, [1], [half], {"a": [[half]]}), PFA[Rational])
rounded = assert_type(PFA(NONNEGATIVE, [1], [0.9], {"a": [[0.1]]}), PFA[NonNegative])
fma = assert_type(FMA(REAL, [1], [[1]], {"a": [0.5]}, [1]), FMA[Real])
hmm = assert_type(HMM(NONNEGATIVE, [1], [[1]], {"a": [0.1], "b": [0.9]}), HMM[NonNegative])
stopping = assert_type(StoppingHMM(RATIONAL, [1], [[1]], {"a": [half]}, [half]), StoppingHMM[Rational])
process = assert_type(Process(LOG, [0], {"a": [[0]]}), Process[Log])
machine = assert_type(Transducer(RATIONAL, [1], {("a", "x"): [[1]]}), Transducer[Rational])
assert_type(au.regex("a*"), MA[Boolean])
assert_type(au.regex("<1/2>a", RATIONAL), MA[Rational])
HMM(TROPICAL, [0], [[0]], {"a": [0]})  # wrong
PFA(BOOLEAN, [1], [1], {})  # wrong
PFA(NATURAL, [1], [1], {})  # wrong
Process(VITERBI, [1], {"a": [[1]]})  # wrong
StoppingHMM(TROPICAL, [0], [[0]], {"a": [1]}, [0])  # wrong
Transducer(BOOLEAN, [1], {("a", "x"): [[1]]})  # wrong
PFA.from_arcs(TROPICAL, [0], [0], [(0, "a", 0, 1)])  # wrong
PFA.from_words(NATURAL, {"a": 1})  # wrong
MA("RATIONAL", [1], [1], {})  # wrong
MA(Rational, [1], [1], {})  # wrong

# Weights, as people write them
row = [1, half]
square = [[0, half], [0, 0]]
matrices = {"a": [[0, half], [0, 0]], "b": [[0, 0], [0, 0]]}
by_label = {"a": [[half]], "b": [[0]]}
arcs = [(0, "a", 1, 1), (1, "b", 0, half)]
ends = {0: 1, 1: half}
floats = [0.5]
float_matrices = {"a": [[0.5]]}
float_arcs = [(0, "a", 0, 0.5)]
assert_type(MA(RATIONAL, row, row, matrices), MA[Rational])
assert_type(MA(RATIONAL, row, (0, half), {1: square, (2, 3): [row, row]}), MA[Rational])
assert_type(MA(RATIONAL, range(1), [sympy.Rational(1, 2)], by_label), MA[Rational])
assert_type(MA(RATIONAL, np.ones(2, np.int64), np.array(row), {"a": sympy.eye(2)}), MA[Rational])
assert_type(MA(RATIONAL, exact.initial, exact.final, {"a": exact.matrix("a")}), MA[Rational])
assert_type(MA(REAL, row, np.ones(2), {"a": scipy.sparse.csr_array(np.eye(2))}), MA[Real])
assert_type(MA(REAL, [np.float32(1)], floats, float_matrices), MA[Real])
assert_type(MA(BOOLEAN, np.ones(1, np.bool_), [0], {}), MA[Boolean])
assert_type(MA(coin.semiring, row, [p, half], matrices), MA[Symbolic])
assert_type(MA.from_arcs(RATIONAL, ends, row, arcs), MA[Rational])
assert_type(MA.from_arcs(REAL, ends, row, (arc for arc in float_arcs)), MA[Real])
assert_type(MA.from_arcs(RATIONAL, [1], [1], exact.arcs()), MA[Rational])
assert_type(MA.from_words(RATIONAL, {"a": 1, ("b", "c"): half}), MA[Rational])
MA(RATIONAL, [0.5], [1], {"a": [[0]]})  # wrong
MA(RATIONAL, [1, 0], [half, 1], {"a": [[0, 0.5], [0, 0]], "b": [[half, 0], [0, 0]]})  # wrong
MA(RATIONAL, floats, [1], {})  # wrong
MA(RATIONAL, [1], [1], float_matrices)  # wrong
MA(RATIONAL, [1], [1], {"a": np.eye(1)})  # wrong
MA(RATIONAL, real.initial, [1], {})  # wrong
MA(NATURAL, [half], [1], {})  # wrong
MA(BOOLEAN, [0.5], [1], {})  # wrong
MA(REAL, ["1"], [1], {})  # wrong
MA(REAL, [1j], [1], {})  # wrong
MA(REAL, [1], [1], {"a": [0.5]})  # wrong
MA(REAL, [1], [1], [[[0.5]]])  # wrong
MA(coin.semiring, [0.5], [1], {})  # wrong
MA(Widest(), [0.5], [1], {})  # wrong
PFA(RATIONAL, [1], [0.5], {"a": [[0.5]]})  # wrong
FMA(RATIONAL, [1], [[0.5]], {"a": [1]}, [1])  # wrong
HMM(RATIONAL, [1], [[1]], {"a": [0.5], "b": [0.5]})  # wrong
Process(RATIONAL, [1.0], {"a": [[1]]})  # wrong
MA.from_arcs(RATIONAL, {0: 1}, {0: 1}, [(0, "a", 0, 1), (0, "b", 0, 0.5)])  # wrong
MA.from_arcs(RATIONAL, {0: 0.5}, {0: 1}, [])  # wrong
PFA.from_arcs(RATIONAL, [1], [half], float_arcs)  # wrong
MA.from_words(RATIONAL, {"a": 0.5})  # wrong
MA.from_words(NATURAL, {"a": half})  # wrong

# Operators
assert_type((2 * exact + exact * exact - exact * half).hadamard(pfa).reverse().trim(), MA[Rational])
assert_type(-(half * real * 0.5) ** 2, MA[Real])
assert_type(half * coin * coin("a") - coin, MA[Symbolic])
assert_type(sum([exact, exact], exact), MA[Rational]), sum([exact, exact])
assert_type(True * nfa + nfa, MA[Boolean])
assert_type(frozenset("x") * sets, MA[Sets])
assert_type(exact.change_basis([[half]]), MA[Rational])
assert_type(exact.map_weights(REAL, float), MA[Real])
assert_type(exact.map_weights(NATURAL, lambda weight: weight.denominator), MA[Natural])
assert_type(real.map_weights(RATIONAL, Fraction), MA[Rational])
assert_type(real.map_weights(BOOLEAN, lambda weight: weight > 0), MA[Boolean])
assert_type(rounded.map_weights(TROPICAL, lambda weight: -math.log(weight)), MA[Tropical])
assert_type(~nfa | au.complement(nfa), MA[Boolean])
assert_type(au.minimise_deterministic(au.determinise(costs)), MA[Tropical])
~real  # wrong
real | real  # wrong
au.complement(exact)  # wrong
exact + real  # wrong
exact - real  # wrong
real * costs  # wrong
real + rounded  # wrong
exact.hadamard(costs)  # wrong
-nfa  # wrong
-rounded  # wrong
counts - counts  # wrong
costs - costs  # wrong
0.5 * exact  # wrong
exact * 0.5  # wrong
half * counts  # wrong
0.5 * coin  # wrong
"2" * real  # wrong
exact + 1  # wrong
exact**0.5  # wrong
exact.change_basis([[0.5]])  # wrong
exact.map_weights(RATIONAL, float)  # wrong
real.map_weights(REAL, str)  # wrong
real.map_weights(NATURAL, lambda weight: weight / 2)  # wrong
real.map_weights(NATURAL, lambda weight: weight.denominator)  # wrong
real.initial = real.final  # wrong

# Calls on two models
assert_type(au.equivalent(exact, pfa), bool)
au.equivalent(nfa, nfa), au.equivalent(counts, counts), au.equivalent(whole, whole)
au.counterexample(coin, coin), au.counterexample(rounded, rounded)
assert_type(au.basis_between(real, real), Floats)
assert_type(au.distance(exact, exact), float)
au.distance(exact, exact.over(au.finite_field(101)))  # wrong
strategies.pfas(semiring=TROPICAL)  # wrong
strategies.hmms(semiring=BOOLEAN)  # wrong
assert_type(au.mixture([pfa, stopping], row), PFA[Rational])
assert_type(au.mixture([pfa, exact], [1, half]), MA[Rational])
assert_type(au.mixture([hmm, hmm], np.ones(2)), Process[NonNegative])
assert_type(au.mixture([coin, coin], [p, 1 - p]), PFA[Symbolic])
au.equivalent(exact, real)  # wrong
au.equivalent(rounded, real)  # wrong
au.counterexample(exact, counts)  # wrong
au.basis_between(exact, real)  # wrong
au.mixture([pfa, rounded])  # wrong
au.mixture([pfa, pfa], [0.5, 0.5])  # wrong
check_equivalent(exact, real)  # wrong

# Calls that ask something of the semiring
assert_type(au.minimise(pfa), MA[Rational])
assert_type(au.renormalise(exact).trim(), PFA[Rational])
assert_type(au.to_fma(exact), FMA[Rational])
assert_type(au.hankel_rank(counts), int)
au.distribution(counts), au.distribution(rounded), au.clip(real)
au.equivalent(costs, costs)  # wrong
au.counterexample(best, best)  # wrong
au.equivalent(pipes, pipes)  # wrong
au.minimise(costs)  # wrong
au.minimise(rounded)  # wrong
au.hankel_rank(nfa)  # wrong
au.basis_between(counts, counts)  # wrong
au.from_prefix_series(costs)  # wrong
au.from_suffix_series(rounded)  # wrong
au.from_substring_series(nfa)  # wrong
au.renormalise(costs)  # wrong
au.renormalise(counts)  # wrong
au.to_pfa(nfa)  # wrong
au.mixture([costs, costs])  # wrong
au.expected_length(costs)  # wrong
au.expected_counts(counts)  # wrong
au.length_distribution(best, 3)  # wrong
au.stationary_distribution(costs)  # wrong
au.distribution(costs)  # wrong
au.clip(nfa)  # wrong
check_minimise(costs)  # wrong
check_renormalise(nfa)  # wrong

# Questions
assert_type(au.probability(pfa, "a+"), Fraction)
assert_type(au.probability(pfa, nfa), Fraction)
assert_type(au.condition(pfa, "a+"), PFA[Rational])
assert_type(au.residual(pfa, "a"), PFA[Rational])
assert_type(au.residual(hmm, "a"), HMM[NonNegative])
assert_type(au.entropy(rounded).value, float)
assert_type(au.to_regex(costs), str)
assert_type(au.probability(counts, "a"), float), au.kl_divergence(pfa, rounded)
au.probability(costs, "a")  # wrong
au.probability(pfa, real)  # wrong
au.condition(nfa, "a")  # wrong
au.residual(best, "a")  # wrong
au.entropy(costs)  # wrong
au.kl_divergence(pfa, nfa)  # wrong

# Weights and arrays that come back
assert_type(exact("a"), Fraction)
assert_type(costs("a"), float)
assert_type(counts("a"), int)
assert_type(nfa("a"), bool)
assert_type(pipes("a"), int)
assert_type(path_sum(exact, "a"), Fraction)
assert_type(au.total_weight(exact), Fraction)
assert_type(au.convergence(exact).total, Fraction | None)
assert_type(au.expected_length(pfa), Fraction)
assert_type(exact.arcs()[0][3], Fraction)
assert_type(real.initial, Floats)
assert_type(costs.final, Floats)
assert_type(real.matrix("a"), Floats)
assert_type(real.weights(["a"]), Floats)
assert_type(nfa.weights(["a"]), NDArray[np.bool_])
assert_type(hmm.transition, Floats)
assert_type(hmm.emissions["a"], Floats)
assert_type(au.hankel_block(real, ["a"], ["a"]), Floats)
assert_type(au.length_distribution(rounded, 2), Floats)
assert_type(au.stationary_distribution(hmm), Floats)
sympy.simplify((1 - coin("a") / 2).subs(p, 2)), float(coin("a").subs({p: 1})), coin("a").is_zero
math.sqrt(exact.initial[0])
"a" + exact("a")  # wrong
"abc".split(coin("a"))  # wrong
"abc".split(coin.semiring.one)  # wrong

# The class of a result
assert_type(PFA.from_arcs(NONNEGATIVE, {0: 1}, {0: 0.5}, float_arcs), PFA[NonNegative]).log_prob(["a"])
assert_type(PFA.from_arcs(RATIONAL, [1], [half], [(0, "a", 0, half)]), PFA[Rational])
assert_type(PFA.from_words(RATIONAL, {"": 1}), PFA[Rational])
assert_type(Process.from_arcs(RATIONAL, [1], [1], [(0, "a", 0, 1)]), Process[Rational])
assert_type(Transducer.from_arcs(REAL, [1], [1], [(0, ("a", "x"), 0, 1)]), Transducer[Real])
assert_type(pfa.over(NONNEGATIVE), PFA[NonNegative]).sample(1)
assert_type(pfa.over(coin.semiring), PFA[Symbolic])
assert_type(coin.over(RATIONAL, at={p: half}), PFA[Rational])
assert_type(hmm.over(LOG), HMM[Log])
assert_type(stopping.over(REAL), StoppingHMM[Real])
assert_type(process.over(NONNEGATIVE), Process[NonNegative])
assert_type(machine.over(REAL), Transducer[Real])
assert_type(fma.over(RATIONAL), FMA[Rational])
assert_type(hmm.over(RATIONAL), FMA[Rational])
assert_type(pfa.over(BOOLEAN), MA[Boolean])
rounded.over(RATIONAL).sample(1)  # wrong
pfa.over(TROPICAL).log_prob(["a"])  # wrong
(pfa + pfa).sample(1)  # wrong
MA.from_arcs(REAL, [1], [1], []).log_prob(["a"])  # wrong

# Constructions
assert_type(~nfa & nfa | au.determinise(nfa), MA[Boolean])
assert_type(au.shortest(costs)[0][1], float), assert_type(au.shortest(nfa)[0][1], bool)
assert_type(au.push(best), MA[Viterbi]), assert_type(au.push(nfa), MA[Boolean])
assert_type(au.compose(pfa, exact), MA[Rational])
["".join(word) for word in [*pfa.sample(1, seed=0), au.shortest(nfa)[0][0]]]
nfa & costs  # wrong
au.compose(exact, real)  # wrong
au.shortest(exact)  # wrong
au.shortest(rounded)  # wrong
au.push(counts)  # wrong

# Files
au.save(pfa, "pfa.json")
assert_type(au.load("pfa.json", semiring=RATIONAL)("a"), Fraction)
assert_type(au.load("pfa.json", semiring=RATIONAL) + exact, MA[Rational])
au.load("pfa.json", semiring=RATIONAL).log_prob(["a"])
au.save(costs, "costs.json")
au.save(machine, "machine.json")
assert_type(au.load("costs.json", semiring=TROPICAL), MA[Tropical])
au.load("costs.json", semiring=TROPICAL).log_prob(["a"])  # wrong
au.load("machine.json", semiring=RATIONAL).respond("a")
au.minimise(au.load("machine.json", semiring=RATIONAL)).next_output([], "a")
au.save(au.minimise(machine), "psr.json")
psr: au.PSR[Rational] = au.load("psr.json", semiring=RATIONAL)
assert_type(au.load("pfa.json").n_states, int)
au.load("pfa.json").log_prob(["a"]), au.minimise(au.load("pfa.json")) + exact
assert_type(au.load("pfa.json").over(REAL)("a"), float), au.load("pfa.json").over(LOG).sample(1)
au.distribution(au.load("pfa.json")), au.mixture([au.load("pfa.json"), pfa]).sample(1)
au.load("pfa.json").over(TROPICAL).sample(1)  # wrong
loaded: PFA[Rational] = au.load("pfa.json")
au.load("pfa.json", semiring=RATIONAL) + real  # wrong


# Code of the user's that is generic
def loop(semiring: K) -> MA[K]:
    model = MA(semiring, [semiring.one], [1], {"a": [[semiring.one]]})
    return 1 * model + MA.from_words(semiring, {"b": 1}).map_weights(semiring, lambda w: w)


def geometric(semiring: P) -> PFA[P]:
    model = PFA(semiring, [1], [half], {"a": [[half]]})
    assert au.equivalent(model, PFA.from_arcs(semiring, [1], [half], [(0, "a", 0, half)]))
    mixed: PFA[P] = au.mixture([model, au.renormalise(model)], [1, half])
    return mixed


def scaled(semiring: R) -> MA[R]:
    return 0.5 * MA(semiring, [0.5], [1], {})


def size(model: MA[Any]) -> int:
    return au.minimise(-model).n_states


assert_type(loop(NATURAL), MA[Natural])
assert_type(geometric(RATIONAL), PFA[Rational])
assert_type(scaled(TROPICAL), MA[Tropical])
size(pfa), size(real)
for either in (REAL, RATIONAL):
    MA(either, [1], [half], {"a": [[half]]})("a"), au.minimise(exact.over(either))
for summing in [NONNEGATIVE, LOG]:
    au.expected_length(rounded.over(summing)), PFA(summing, [summing.one], [summing.one], {}).sample(1)
fields: list[Field[Any]] = [REAL, RATIONAL]
for field in fields:
    au.equivalent(-MA(field, [1], [half], {}), exact.over(field))

# Learners
words = ["ab", "a", "abab"]
pairs = [[("a", "x")]]
quick = EM(1, restarts=1, max_iter=1)
assert_type(quick.fit(words).model, PFA[NonNegative])
assert_type(EM(1, family=HMM, restarts=1).fit(words).model, HMM[NonNegative])
assert_type(EM(1, family=StoppingHMM, restarts=1).fit(words).model, StoppingHMM[NonNegative])
assert_type(EM(1, family=Transducer, restarts=1).fit(pairs).model, Transducer[NonNegative])
assert_type(EM(init=hmm).fit(words).model, HMM[NonNegative])
assert_type(EM(init=stopping).fit(["a"]).model, StoppingHMM[NonNegative])
assert_type(EM(init=hmm, family=Process).fit(words).model, Process[NonNegative])
assert_type(EM(init=real).fit(["a"]).model, PFA[NonNegative])
assert_type(EM(init=quick).fit(words).model, PFA[NonNegative])
assert_type(OnlineEM(1, family=HMM, restarts=1).fit(words).model, HMM[NonNegative])
assert_type(OnlineEM(init=hmm, step=0.1).fit(words).model, HMM[NonNegative])
assert_type(learning.fit_labelled(["a"], ["N"]).model, HMM[NonNegative])
assert_type(learning.fit_labelled(["a"], ["NV"], family=PFA).model, PFA[NonNegative])
known = learning.Sample([["a", "b"], ["b"]], states=[["N", None], None])
assert_type(EM(family=HMM).fit(known).summary(known).to_latex(), str)
assert_type(learning.segments(hmm, "a")[0].end, int)
for family in [PFA, HMM]:
    EM(1, family=family, restarts=1).fit(words).model.log_prob(words)
assert_type(learning.learn_from_queries(len, "a", RATIONAL, tests=9).model, MA[Rational])
assert_type(learning.learn_from_queries(nfa, "a", RATIONAL, tests=9).model, MA[Rational])
learning.learn_from_queries(lambda word: np.bool_(word == ()), "a", au.finite_field(2), tests=9)
learning.learn_from_queries(real, "a", RATIONAL)  # wrong
learning.learn_from_queries(lambda word: 0.5, "a", RATIONAL)  # wrong
learning.learn_from_queries(len, "a", NATURAL)  # wrong
EM(1, family=MA)  # wrong
EM(1, family="HMM")  # wrong
EM(1, passes=2)  # wrong
EM(1, family=HMM, restarts=1).fit(words).model + real  # wrong
au.minimise(quick.fit(words).model)  # wrong
au.minimise(quick.fit(words))  # wrong

if TYPE_CHECKING:  # too slow to run here
    assert_type(OnlineEM(2).follow().model, HMM[NonNegative])
    assert_type(OnlineEM(2).start().model, PFA[NonNegative])
    assert_type(EM(2, family=learning.BagOfWords()).fit(words).model, HMM[NonNegative])
    assert_type(learning.learn(words).model, PFA[NonNegative])
    assert_type(learning.Gibbs().fit(words).model, PFA[NonNegative])
    assert_type(learning.NGram().fit(words).model, PFA[NonNegative])
    assert_type(learning.StateMerging().fit(words).model, PFA[NonNegative])
    assert_type(learning.Spectral().fit(words).model, MA[Real])
    assert_type(learning.NNSpectral().fit(words).model, PFA[NonNegative])
    assert_type(learning.Tensor().fit(words).model, FMA[Real])
    assert_type(learning.NNTensor().fit(words).model, au.StoppingHMM[NonNegative])
    assert_type(learning.Quadratic(1).fit(words).model.root, MA[Real])
    assert_type(au.total_weight(learning.Quadratic(1).fit(words).model), float)
    assert_type(learning.components(hmm)[0][1].semiring, NonNegative)
    EM(init=au.load("hmm.json")).fit(words).model.transition.sum()
    au.load("lm.arpa", "arpa").over(LOG).sample(1)
    strategies.pfas(semiring=strategies.semirings(kind=Ordered))
    au.minimise(strategies.automata().example())
    au.equivalent(*strategies.equivalent_pairs().example())
    learner: learning.Learner[HMM[NonNegative]] = EM(2, family=HMM)
    rows = [np.array([0.5, 1.5, 4.0])]
    reals = learning.HMMOf(learning.Gaussian())
    regimes = EM(1, family=reals).fit(rows).model
    assert_type(regimes, au.EmissionHMM[au.Gaussian])
    assert_type(EM(init=regimes).fit(rows).model.emissions.means, NDArray[np.float64])
    clusters = EM(1, family=learning.MixtureOf(reals, 1), restarts=1).fit(rows).model
    assert_type(learning.components(clusters)[0][1], au.EmissionHMM[au.Gaussian])
