import io
import sys

import numpy as np
import pytest

from automata import HMM, MISSING, EmissionHMM, mixture
from automata.errors import InvalidSetting, MissingExtra
from automata.models.stochastic import PFA
from automata.semirings.floats import NONNEGATIVE
from learning import Gaussian
from learning.fit import Fit
from learning.moments.spectral import Spectral
from learning.plots import plot_history, plot_posterior, plot_sequences, plot_singular_values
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


def drawn(ax):
    """The rows of an index plot, as the legend names their colours; a blank is a space."""
    legend = ax.get_legend()
    keys = zip(legend.legend_handles, legend.get_texts(), strict=True)
    names = {patch.get_facecolor()[:3]: text.get_text() for patch, text in keys}
    return ["".join(names.get(tuple(own), " ") for own in row) for row in ax.images[0].get_array()]


def test_an_index_plot_has_a_row_for_each_word_in_its_group():
    ax = plot_sequences(["bb", ["a", MISSING, "b"], "aab", "$"], groups="yyxx")
    assert drawn(ax) == ["$  ", "aab", "a b", "bb "]
    assert [own.get_text() for own in ax.get_yticklabels()] == ["x\n(n = 2)", "y\n(n = 2)"]
    ax.figure.savefig(io.BytesIO())


def test_a_posterior_over_numbers_has_the_states_names():
    normal = Gaussian(means=[0, 2], variances=[1, 1])
    levels = EmissionHMM([0.5, 0.5], [[0.5, 0.5]] * 2, normal, states="LH")
    ax = plot_posterior(levels, [1.0, np.nan, 50])
    assert np.allclose(ax.images[0].get_array(), [[0.5, 0.5, 0], [0.5, 0.5, 1]])
    assert [own.get_text() for own in ax.get_yticklabels()] == ["L", "H"]


def test_a_gap_does_not_part_words_that_are_alike():
    words = ["aaab", [MISSING, *"baa"], "aaac", [MISSING, *"aab"], "bbaa"]
    assert drawn(plot_sequences(words)) == ["aaab", " aab", "aaac", " baa", "bbaa"]


def test_a_model_colours_by_state_and_a_mixture_groups_by_cluster():
    one, other = (HMM(NONNEGATIVE, [1], [[1]], {"a": [own], "b": [1 - own]}) for own in (0.1, 0.9))
    assert drawn(plot_sequences(["aab", "bba", "aaa"], mixture([one, other]))) == [
        "bba",
        "aaa",
        "aab",
    ]
    normal = Gaussian(means=[0, 9], variances=[1, 1])
    levels = EmissionHMM([0.5, 0.5], [[0.5, 0.5]] * 2, normal, states="LH")
    assert drawn(plot_sequences([[0.2, 8.5, 0.0]], levels)) == ["LHL"]
    with pytest.raises(InvalidSetting, match="pass the model"):
        plot_sequences(["a"], colour="state")


def test_a_huge_index_plot_is_thinned():
    words = [np.arange(50_000) % 100, *[[1]] * 5000]
    ax = plot_sequences(words)
    assert ax.images[0].get_array().shape == (2000, 2000, 3)
    assert ax.get_legend().get_texts()[-1].get_text() == "others"
