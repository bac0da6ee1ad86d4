import gzip
import pickle
from fractions import Fraction as F

import pytest
import sympy

from automata import (
    MA,
    NONNEGATIVE,
    PFA,
    RATIONAL,
    TROPICAL,
    FormatError,
    InvalidSetting,
    LimitExceeded,
    equivalent,
    expected_length,
    load,
    save,
    symbolic,
    total_weight,
)

p, q = sympy.symbols("p q")

CHAIN = """// Exported by storm
@type: DTMC
@value_type: rational
@parameters

@reward_models
cost
@nr_states
4
@nr_choices
4
@model
state 0 [1] init
//[x=0]
\taction 0 [0]
\t\t1 : 1/2
\t\t2 : 0.25
\t\t3 : 2.5e-1
state 1 [2/3]
\taction send2 [1]
\t\t0 : 1/3
\t\t2 : 2/3
state 2 [0] goal "all 3 // done"
\taction 0 [0]
\t\t0 : 1
state 3 [0] lost
\taction 0 [0]
\t\t3 : 1
"""
PARAMETRIC = (
    CHAIN.replace("rational", "parametric")
    .replace("@parameters\n", "@parameters\nq p \n@placeholders\n$1 : (-1 * (p^2+(-1)))/(1)")
    .replace("0 : 1/3", "0 : $1")
    .replace("2 : 2/3", "2 : p^2*q/(1+q)\n3 : (p^2)/(q+1)")
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "chain.drn"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(path, **options)

    return read


def test_words_are_the_runs_to_the_goal(read):
    chain = read(CHAIN)
    assert (type(chain), chain.semiring, chain.alphabet) == (MA, RATIONAL, ("step",))
    assert [chain(["step"] * n) for n in range(4)] == [0, F(1, 4), F(1, 3), F(1, 24)]
    assert total_weight(chain) == (F(1, 4) + F(1, 3)) / (1 - F(1, 6))
    assert expected_length(chain) == F(11, 7) + F(2, 5)
    assert equivalent(read(CHAIN, goal="all 3 // done"), chain)
    assert equivalent(pickle.loads(pickle.dumps(chain)), chain)


def test_a_chain_that_is_sure_to_reach_its_goal_is_a_distribution(read):
    chain = read(CHAIN, goal="lost")
    assert isinstance(chain, PFA)
    assert expected_length(chain) == F(25, 3)


def test_parameters_become_symbols(read):
    chain = read(PARAMETRIC)
    assert chain.semiring == symbolic(p, q)
    wanted = (sympy.Rational(1, 4) + p**2 * q / (1 + q) / 2) / (1 - (1 - p**2) / 2)
    assert total_weight(chain).equals(wanted)


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(CHAIN.encode()),
        b"\xef\xbb\xbf" + CHAIN.replace("\n", "\r\n").encode(),
        CHAIN.replace("\t", "  ").replace("\n", " \n\n"),
        CHAIN.replace(" : ", ":").strip(),
        CHAIN.replace("@value_type: rational\n", "").replace("@nr_choices\n4\n", ""),
        CHAIN.replace("1 : 1/2", "1 : 1/4 // twice\n1 : 1/4\n0 : 0"),
        CHAIN.replace("lost", "perdu\xe9").encode("latin-1"),
    ],
)
def test_files_as_people_save_them(read, saved):
    assert equivalent(read(saved), read(CHAIN))


def test_rounded_doubles_are_made_to_sum_to_one(read):
    text = CHAIN.replace("0 : 1/3", "0 : 0.3333333333").replace("2 : 2/3", "2 : 0.6666666666")
    assert equivalent(read(text.replace("rational", "double")), read(CHAIN))
    with pytest.raises(FormatError, match=r"line 19: .* sum to 9999999999/10000000000, not 1"):
        read(text)


def test_several_initial_states_are_equally_likely(read):
    with pytest.warns(UserWarning, match="2 states have the label 'init'"):
        assert total_weight(read(CHAIN.replace("lost", "init"))) == F(7, 20)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("DTMC", "MDP", "line 2: .* an MDP"),
        ("DTMC", "CTMC", "line 2: .* continuous time"),
        ("DTMC", "Markov Automaton", "line 2: .* continuous time"),
        ("rational", "double-interval", "line 3: .* not supported"),
        ("@type: DTMC\n", "", "line 11: @type must come"),
        ("@reward_models", "@rewards", "line 6: '@rewards' is no part"),
        ("// Exported", "Exported", "line 1: "),
        ("@model", "", "line 28: .* no @model"),
        ("\n4\n", "\n5\n", "line 9: 5 states are declared, but the file has 4"),
        ("states\n4", "states\nfour", "line 9: .* not a whole number"),
        ("state 1", "state 7", r"line 19: 'state 7 \[2/3\]' is out of order"),
        ("1 : 1/2", "4 : 1/2", "line 16: '4 : 1/2' leads to no state"),
        ("1 : 1/2", "1" + "0" * 30 + " : 1/2", "line 16: "),
        ("1 : 1/2", "-1 : 1/2", "line 16: '-1 : 1/2' is not a state"),
        ("1 : 1/2", "1 : 1/0", "line 16: .* divides by zero"),
        ("1 : 1/2", "1 : -1/2", "line 16: .* negative"),
        ("1 : 1/2", "1 : inf", "line 16: "),
        ("1 : 1/2", "1 : p", "line 16: .* 'p' is no number or symbol"),
        ("1 : 1/2", "1 : $0", r"line 16: the placeholder '\$0' is not defined"),
        ("1 : 1/2", "1 : exit()", "line 16: .* 'exit' is no number"),
        ("1 : 1/2", "1 : 1/5", "line 13: .* sum to 7/10, not 1"),
        ("2 : 2/3", "action 1", "line 22: .* MDP"),
        ("\taction send2 [1]\n", "", "line 20: .* before its state's action"),
        ("\t\t3 : 1\n", "", "line 26: .* sum to 0, not 1"),
        (" init", "", "line 12: no state has the label 'init'"),
        (" goal", "", "no state has the label 'goal'; .* goal=, from: .*'init', 'lost'"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(read, old, new, reason):
    with pytest.raises(FormatError, match=reason):
        read(CHAIN.replace(old, new))


def test_limits_and_settings(read):
    with pytest.raises(LimitExceeded, match=r"line 9: .* states"):
        read(CHAIN.replace("\n4\n", "\n99999999999\n"))
    with pytest.raises(LimitExceeded, match=r"line 7: .* exponent"):
        read(PARAMETRIC.replace("(p^2+", "((p^999)^999+"))
    with pytest.raises(InvalidSetting, match="goal must be"):
        read(CHAIN, goal=2)


MODELS = [
    PFA(RATIONAL, [F(1, 3), F(2, 3)], [F(1, 2), 1], {"a": [[F(1, 4), F(1, 4)], [0, 0]]}),
    MA(RATIONAL, [F(1, 2), 0], [0, 1], {"a": [[F(1, 3), F(1, 10**30)], [0, 0]]}),
    MA(RATIONAL, [1], [0], {"a": [[1]]}),
    MA(RATIONAL, [], [], {}),
    MA(symbolic(p, q), [1, 0], [0, 1], {"a": [[(1 - p**2) * q / 3, p**2 / (1 + q)], [0, 0]]}),
    MA(symbolic(p), [1, 0], [0, 1], {"a": [[p / 10**30, 1 - p], [0, 0]]}),
    MA(NONNEGATIVE, [1, 0], [1e-5, 1], {"a": [[0.1, 0.7], [0, 0]]}),
]


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_keeps_its_total(model, tmp_path):
    save(model, tmp_path / "m.drn.gz", goal="all done")
    total = total_weight(load(tmp_path / "m.drn.gz", goal="all done"))
    assert total == (total_weight(model) if model.semiring.exact else pytest.approx(0.70001 / 0.9))


@pytest.mark.filterwarnings("ignore:2 states have the label")
@pytest.mark.parametrize("text", [CHAIN, PARAMETRIC, CHAIN.replace("lost", "init")])
def test_a_saved_chain_keeps_each_length(read, text, tmp_path):
    save(read(text), tmp_path / "again.drn")
    assert equivalent(load(tmp_path / "again.drn"), read(text))


@pytest.mark.parametrize("model", MODELS)
def test_storm_reads_the_same_total(model, tmp_path):
    stormpy = pytest.importorskip("stormpy", minversion="2")
    save(model, tmp_path / "m.drn")
    exact, varying = model.semiring.exact, model.semiring.symbolic
    values = stormpy.RationalFunction if varying else stormpy.Rational if exact else float
    chain = stormpy.build_model_from_drn[values](tmp_path / "m.drn")
    result = stormpy.model_checking(chain, stormpy.parse_properties('P=? [F "goal"]')[0])
    (theirs,) = (sympy.sympify(str(result.get_value(state))) for state in chain.initial_states)
    assert theirs.equals(total_weight(model)) if exact else theirs == pytest.approx(0.70001 / 0.9)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (MA(RATIONAL, [1], [0], {"a": [[0]], "b": [[0]]}), "no labels on its arcs"),
        (MA(RATIONAL, [1], [1], {"a": [[F(1, 2)]]}), "state 0 sum to more than one"),
        (MA(RATIONAL, [2], [1], {}), "initial weights sum to more than one"),
        (MA(RATIONAL, [1], [-1], {}), "negative"),
        (MA(TROPICAL, [0], [0], {}), "holds probabilities"),
        (MA(symbolic(sympy.Symbol("a b")), [1], [1], {}), "name of a parameter"),
    ],
)
def test_what_is_no_markov_chain_is_not_saved(model, reason, tmp_path):
    with pytest.raises(FormatError, match=reason):
        save(model, tmp_path / "m.drn")
