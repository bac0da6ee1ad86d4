import io
import sys

import numpy as np
import pytest

from automata.errors import InvalidSetting, MissingExtra
from automata.models.stochastic import PFA
from automata.semirings.floats import NONNEGATIVE
from learning.fit import Fit
from learning.moments.spectral import Spectral
from learning.plots import plot_history, plot_posterior, plot_singular_values
from tests.support.saved_models import examples

pyplot = pytest.importorskip("matplotlib.pyplot")
H = examples()["hmm"]


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_a_history_is_plotted_pass_by_pass_on_the_given_axes():
    _, ax = pyplot.subplots()
    assert plot_history(Fit(H, "EM", False, (-9.0, -5.0, -4.5)), ax=ax) is ax
    assert ax.lines[0].get_xydata().tolist() == [[1, -9], [2, -5], [3, -4.5]]
    assert ax.get_title() == "EM: did not converge"


def test_singular_values_come_from_an_array_from_words_or_from_a_fit():
    ax = plot_singular_values(np.array([2, 0.5, 1e-18, 0]))
    assert (ax.lines[0].get_ydata().tolist(), ax.get_yscale()) == ([2, 0.5], "log")
    # Every Hankel matrix of the one word "ab" has rank three.
    assert len(plot_singular_values(["ab"] * 20).lines[0].get_ydata()) == 3
    ax = plot_singular_values(Spectral(2).fit(["ab"] * 20))
    assert ax.lines[1].get_label() == "2 states kept"


def test_a_posterior_has_a_row_for_each_state_and_a_column_for_each_symbol():
    shown = np.asarray(plot_posterior(H, [0, 1]).images[0].get_array())
    assert shown == pytest.approx(np.array([[19 / 50, 1 / 10], [31 / 50, 9 / 10]]))
    ax = plot_posterior(H, [1] * 500, max_states=1)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["1"]
    assert "1 most used of 2" in ax.get_title()


def test_labels_stay_text():
    labels = [r"$\nosuch$", '<b>"x"</b>']
    model = PFA(NONNEGATIVE, [1], [0.5], {label: [[0.25]] for label in labels})
    ax = plot_posterior(model, labels)
    ax.figure.savefig(io.BytesIO(), format="png")  # mathematics would fail to parse
    assert [label.get_text() for label in ax.get_xticklabels()] == [*labels, "END"]


def test_what_cannot_be_plotted_is_named(monkeypatch):
    for call, message in [
        (lambda: plot_history(Fit(H, "NGram", True)), "NGram has no history"),
        (lambda: plot_singular_values(Fit(H, "EM", True)), "EM has no singular values"),
        (lambda: plot_posterior(examples()["real"], "a"), "no hidden states"),
        (lambda: plot_posterior(H, []), "empty word"),
    ]:
        with pytest.raises(InvalidSetting, match=message):
            call()
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    assert issubclass(MissingExtra, ImportError)
    with pytest.raises(MissingExtra, match=r"\[plot\]"):
        plot_posterior(H, [0])
