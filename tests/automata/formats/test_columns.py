"""Reading and writing by columns, against Python's own `split`, `int`, `float` and `repr`."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.errors import FormatError
from automata.formats import reading, writing


def written(values, spell):
    return writing.lines(len(values), lambda span: [spell(values[span]), "\n"]).decode().split()


def test_floats_read_back_and_are_as_short_as_repr_makes_them():
    random = np.random.default_rng(0)
    scales = 10.0 ** random.integers(-8, 18, 20_000)
    edges = np.append(10.0 ** np.arange(-6, 17), 2.0 ** np.arange(-20, 55))
    near = (edges.view(np.int64)[:, None] + np.arange(-9, 10)).view(np.float64).ravel()
    short = [round(x, n % 16) for n, x in enumerate(random.uniform(0, 30, 5000).tolist())]
    odd = [0.0, 5e-324, 1.7e308, math.inf]
    values = np.concatenate([random.normal(size=20_000) * scales, near, short, odd])
    words = written(values, writing.decimals)
    assert list(map(float, words)) == values.tolist()
    assert list(map(len, words)) == [len(repr(value)) for value in values.tolist()]


@given(st.lists(st.integers(0, 2**63 - 1) | st.integers(0, 10_001)))
def test_integers_are_written_as_str_writes_them(values):
    assert written(np.array(values, np.int64), writing.integers) == list(map(str, values))


@given(st.text("ab( \t\né\0"), st.integers(1, 5))
def test_fields_are_found_wherever_a_block_ends(text, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_BLOCK", block)
        lines = reading.Lines(text, b"(")
    expected = [re.findall(r"\(|[^( \t]+", line) for line in text.split("\n")]
    spans = zip(lines.numbers.tolist(), lines.firsts, lines.sizes, strict=True)
    found = {number: lines.words(first + np.arange(size)) for number, first, size in spans}
    assert found == {number: words for number, words in enumerate(expected, 1) if words}


def column(words):
    lines = reading.Lines("\n".join(words))
    return lines, lines.firsts


def test_numbers_are_read_as_python_reads_them():
    words = ["0", "007", "999999999999999999", "12"]
    lines, fields = column(words)
    assert lines.indices(fields, "state").tolist() == list(map(int, words))
    for more in ([], ["-Infinity"], ["INF"], ["0." + "3" * 100]):
        floats = [*words, "-.5", "1.E-3", "+2.2250738585072011e-308", "1e999", *more]
        lines, fields = column(floats)
        assert lines.floats(fields).tolist() == list(map(float, floats))


@pytest.mark.parametrize("word", ["1_0", "nan", "1e", "٣", "1\0", "0x1", "1/", "1:", "1\f"])
def test_what_python_would_take_for_a_number_is_refused(word):
    lines, fields = column(["1", "", word, "22222"])
    with pytest.raises(FormatError, match=r"line 3: .* not a number"):
        lines.floats(fields)
    with pytest.raises(FormatError, match="line 3: the state"):
        lines.indices(fields, "state")


@pytest.mark.parametrize("longest", ["abcdefgh", "abcdefghi", "é" * 100, "a\0"])
def test_names_are_told_from_their_prefixes(longest):
    table = {"a": 1, "ab": -1, longest: 5, longest + "z": 6, "a\0\0": 7}
    lines, fields = column([longest, "ab", "a"])
    assert lines.looked_up(fields, table, "the table").tolist() == [5, -1, 1]
    del table[longest]
    with pytest.raises(FormatError, match=r"line 1: .* is not in the table"):
        lines.looked_up(fields, table, "the table")
