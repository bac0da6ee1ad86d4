from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest

from automata import (
    BOOLEAN,
    LOG,
    RATIONAL,
    REAL,
    FormatError,
    LimitExceeded,
    Transducer,
    load,
    save,
)

HEAD = "discount: 0.9\nvalues: reward\nstates: x y z\nactions: go T\nobservations: 2\n"
BODY = "T: * identity\nO: * uniform\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "m.txt").write_bytes(text.encode())
        return load(tmp_path / "m.txt", **options)

    return read


def test_a_run_weighs_the_sum_over_its_paths(read):
    random = np.random.default_rng(0)
    start, moves, shown = (
        random.multinomial(100, np.ones(shape[-1]) / shape[-1], shape[:-1] or None)
        for shape in [(3,), (2, 3, 3), (2, 3, 2)]
    )
    spelt = lambda table: " ".join(f"{n / 100:.2f}" for n in table.flat)  # noqa: E731
    text = HEAD + f"start: {spelt(start)}\n"
    text += "".join(f"T: {a} {spelt(moves[a])} O: {a} {spelt(shown[a])}\n" for a in (0, 1))
    model = read(text, semiring=RATIONAL)
    assert isinstance(model, Transducer)
    assert model.states == ("x", "y", "z")
    paths = sum(
        start[s] * moves[1, s, t] * shown[1, t, 0] * moves[0, t, u] * shown[0, u, 1]
        for s, t, u in product(range(3), repeat=3)
    )
    run = [("T", 0), ("go", 1)]
    assert model(run) == F(int(paths), 100**5)
    assert read(text).semiring is REAL
    for floats in (read(text), read(text, semiring=LOG)):
        assert floats.log_prob([run])[0] == pytest.approx(np.log(paths / 100**5))


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: y", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: .333333 .333333 .333333", [1, 1, 1]),
        ("start: x z", [1, 0, 1]),
        ("start include: x 2", [1, 0, 1]),
        ("start exclude: x", [0, 1, 1]),
    ],
)
def test_each_form_of_start(read, line, start):
    model = read(HEAD + line + "\n" + BODY, semiring=RATIONAL)
    assert list(model.initial) == [F(own, sum(start)) for own in start]


def test_later_entries_override_and_rewards_are_passed_over(read):
    text = """start: z # the last
        T:* uniform  R: T : x : * : * -1e3  R: go : y 1 2 3 4 5 6
        T: go : * : * 0  T: go : * : y 1.0
        T : T : x reset  T:T:y 5e-1 0 +.5
        O: * : * : 0 1  O: go : y : 0 0  O: go : y : 1 1"""
    model = read(("\ufeff# a title\n" + HEAD + text).replace("\n", "\r\n"))
    assert model.matrix(("go", 1)).tolist() == [[0, 1, 0]] * 3
    assert np.allclose(model.matrix(("T", 0)), [[0, 0, 1], [0.5, 0, 0.5], [1 / 3] * 3])
    assert not model.matrix(("go", 0)).any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BODY + "O: go : y\n0.3 0.8", "line 8: the row O: go : y sums to 1.1"),
        (BODY + "T: go : w : x 1", "line 8: 'w' is not one of the 3 states"),
        (BODY + "T: 2 identity", "line 8: '2' is not one of the 2 actions"),
        (BODY + "T: go : x 1 0", "line 8: expected a probability, not the end"),
        (BODY + "T: go : x 1 0 0 0", "line 8: expected 'states:'"),
        (BODY + "T: go : x 1.5 -0.5 0", "line 8: expected a probability, not '1.5'"),
        (BODY + "T: go : x : x nan", "expected a probability, not 'nan'"),
        (BODY + "O: go identity", "line 8: identity needs"),
        (BODY + "R: go : x : x : 0 1\nQ: go", "line 9: 'Q' is no keyword"),
        ("T: go identity\nO: * uniform", "the row T: T : x is never given"),
        ("states: 2", "line 6: the states are declared twice"),
        ("start exclude: x y z", "line 6: the start has no state"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(FormatError, match=message):
        read(HEAD + text)


def test_what_the_format_cannot_do_is_refused(read, tmp_path):
    with pytest.raises(LimitExceeded, match="entries"):
        read("states: 1000000 actions: 9 observations: 2 T: * uniform")
    with pytest.raises(FormatError, match="have not been declared"):
        read("states: 2 T: * uniform")
    with pytest.raises(FormatError, match="two states are called 'a'"):
        read("states: a b a")
    with pytest.raises(FormatError, match="must hold probabilities"):
        read(HEAD + BODY, semiring=BOOLEAN)
    with pytest.raises(FormatError, match="only read"):
        save(read(HEAD + BODY), tmp_path / "m.POMDP")


def test_a_row_may_be_the_identity(read):
    model = read(HEAD + "T: * uniform  T: go : y identity  O: * : * : 0 1")
    assert np.allclose(model.matrix(("go", 0)), [[1 / 3] * 3, [0, 1, 0], [1 / 3] * 3])


def test_a_fault_in_the_first_line_is_placed(tmp_path):
    (tmp_path / "m.POMDP").write_text("A title\n" + HEAD + BODY)
    with pytest.raises(FormatError, match="line 1: expected 'states:'"):
        load(tmp_path / "m.POMDP")
