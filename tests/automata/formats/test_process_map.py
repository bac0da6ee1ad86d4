"""Process maps, checked against counts made directly from the cases."""

import re
import shutil
from collections import Counter
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

from automata import (
    MA,
    MISSING,
    NONNEGATIVE,
    PFA,
    REAL,
    ImpossibleWord,
    InvalidSample,
    InvalidSetting,
    StoppingHMM,
    distribution,
    draw,
    mixture,
)
from learning import NGram, Sample

ARCS = [(0, "a", 1, 1.0), (1, "b", 2, 0.5), (1, "c", 2, 0.5), (2, "a", 3, 0.5)]
MODEL = PFA.from_arcs(NONNEGATIVE, {0: 1.0}, {2: 0.5, 3: 1.0}, ARCS)


def read(drawing):
    """Each box's text, and the number on each arrow."""
    boxes = re.findall(r'(?:^  |; )(\d+) \[label="(.*?)", [fs]', drawing.source, re.MULTILINE)
    texts = {box: text.replace("\\n", "/") for box, text in boxes}
    arrows = re.findall(r'(\d+) -> (\d+) \[label=" (\S+) "', drawing.source)
    return list(texts.values()), {(texts[a], texts[b]): count for a, b, count in arrows}


def test_states_are_named_by_the_events_that_enter_them():
    drawing = draw(MODEL, cases=Sample(["ab", "aca", "aba", "bb", "z"], [1000, 300, 200, 2, 1]))
    start, first, choice = "start/1,500 cases", "a/1,500 cases", "b (1,200)/or c (300)/1,500 cases"
    assert read(drawing)[1] == {
        (start, first): "1,500",
        (first, choice): "1,500",
        (choice, "end/1,500 cases"): "1,000",
        (choice, "a/500 cases"): "500",
        ("a/500 cases", "end/1,500 cases"): "500",
    }
    assert "3 cases that the model" in drawing.source.replace("\\n", " ")


def test_a_factored_state_is_named_by_what_it_emits():
    moves = [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    emissions = {"a": [0.5, 0, 0], "b": [0.5, 0, 0], "c": [0, 1, 0]}
    model = StoppingHMM(NONNEGATIVE, [1, 0, 0], moves, emissions, [0, 0, 1])
    boxes, _ = read(draw(model, cases=["ac", "ac", "bc"]))
    assert {"a (2)/or b (1)/3 cases", "c/3 cases"} < set(boxes)


@pytest.mark.parametrize("limits", [{"threshold": 0}, {}, {"max_states": 3}, {"max_arcs": 5}])
def test_arrows_count_cases_and_no_box_is_cut_off(limits):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefg"), random.integers(9))) for _ in range(300)]
    counts = Counter(pair for word in words for pair in set(pairwise(["start", *word, "end"])))
    boxes, arrows = read(draw(MODEL, cases=words, by="label", **limits))
    drawn = {(a.split("/")[0], b.split("/")[0]): int(count) for (a, b), count in arrows.items()}
    assert drawn.items() <= counts.items()
    assert (drawn == counts) == (limits == {"threshold": 0})
    assert len(boxes) <= limits.get("max_states", 7) + 2
    assert len(arrows) <= limits.get("max_arcs", 64)
    assert (
        len({a for a, b in drawn if a != b})
        == len({b for a, b in drawn if a != b})
        == len(boxes) - 1
    )


def test_a_mixture_gives_each_box_one_label_and_counts_every_case():
    words = ["aba"] * 6 + ["ac"] * 3
    model = mixture([MODEL, NGram(3).fit(words).model], [0.5, 0.5])
    cases = Sample([*words, "az", ["a", MISSING]], finished=[True] * 10 + [False])
    boxes, _ = read(draw(model, cases=cases))
    assert sorted(boxes) == [
        "(not recorded)/1 case/1 open here",
        "a/11 cases",
        "a/6 cases",  # the last event of aba
        "b/6 cases",
        "c/3 cases",
        "end/10 cases",
        "start/11 cases",
        "z/1 case",
    ]


def test_a_label_at_several_stages_gets_several_boxes():
    # As one box, x would join routes that no case joins.
    words = [(f"in {i}", "x", f"out {i}") for i in range(4) for _ in range(10)]
    part = NGram(3).fit(words).model
    boxes, _ = read(draw(mixture([part, part], [0.5, 0.5]), cases=words))
    assert boxes.count("x/10 cases") == 4


@pytest.mark.parametrize(
    "cases", [[""], Sample([""], finished=False), Sample(["a"], finished=False)]
)
def test_the_smallest_logs_are_drawn(cases):
    assert read(draw(NGram(2).fit(["a"]).model, cases=cases))[0][0].startswith("start/1 case")


def test_what_cannot_be_followed_is_refused():
    signed = MA(REAL, [1], [0.5], {"a": [[0.5]]})
    assert "a/1 case" in read(draw(distribution(signed), cases=["a"]))[0]
    assert "a/1 case" in read(draw(signed, cases=["a"]))[0]
    with pytest.raises(InvalidSetting, match="by label"):
        draw(signed, cases=["a"], by="state")
    with pytest.raises(ImpossibleWord, match="every case"):
        draw(MODEL, cases=["b"])
    with pytest.raises(InvalidSample, match="no cases"):
        draw(MODEL, cases=[])


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_labels_stay_text():
    pytest.importorskip("graphviz")
    labels = ['"]; x -> y', "<b>&amp;</b>", "\\N\\", "é{|}"]
    picture = ElementTree.fromstring(draw(MODEL, cases=[labels], by="label").render())
    assert set(labels) <= {own.text for own in picture.iter("{http://www.w3.org/2000/svg}text")}
