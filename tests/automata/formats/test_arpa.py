"""ARPA files against the definition of backing off, and against KenLM."""

import gzip
import math
import pickle
import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from automata import (
    UNKNOWN,
    FormatError,
    LanguageModel,
    LimitExceeded,
    UnknownSymbol,
    load,
    mixture,
    renormalise,
    save,
    to_pfa,
)
from automata.formats.arpa import reading
from learning import NGram, Sample
from tests.support.saved_models import examples, words_up_to

SMALL = """\
\\data\\
ngram 1=4
ngram 2=3

\\1-grams:
-99\t<s>\t-0.5
-0.5\ta\t-0.25
-0.75\tb
-1\t</s>

\\2-grams:
-0.125\t<s> a
-99\ta a
-2e-1\ta </s>

\\end\\
"""


def drawn_table(rng, order):
    """Entries with no regard for sums, contexts or suffixes."""
    table = {(word,): None for word in ["<s>", "</s>", "<unk>", "a", "b", "é"]}
    for _ in range(15 * (order - 1)):
        words = rng.choices(["a", "b", "é", "<unk>"], k=rng.randint(2, order))
        words[0] = rng.choice([words[0], words[0], "<s>", "</s>"])
        words[-1] = rng.choice([words[-1], words[-1], words[-1], "</s>", "<s>"])
        table[tuple(words)] = None
    return {
        ngram: (
            rng.choice([-99, *[rng.uniform(-2, -0.5)] * 30]),
            rng.choice([0, rng.uniform(-1, 0.1)]),
        )
        for ngram in table
    }


def text_of(table, order):
    counts = Counter(map(len, table))
    lines = ["\\data\\", *(f"ngram {n}={counts[n]}" for n in range(1, order + 1))]
    for n in range(1, order + 1):
        lines += "", f"\\{n}-grams:"
        for ngram, (log, back_off) in table.items():
            tail = f"\t{back_off}" if back_off and n < order else ""
            lines += [f"{log}\t{' '.join(ngram)}{tail}"] * (len(ngram) == n)
    return "\n".join([*lines, "", "\\end\\", ""])


def by_definition(table, order, sentence):
    def log(context, word):
        if (*context, word) in table:
            found = table[(*context, word)][0]
            return found if found > -99 else -math.inf
        return table.get(context, (0, 0))[1] + log(context[1:], word)

    words = ("<s>", *(word if (word,) in table else "<unk>" for word in sentence), "</s>")
    steps = (log(words[max(0, at - order + 1) : at], words[at]) for at in range(1, len(words)))
    return math.log(10) * sum(steps)


def loaded(folder, text, **options):
    (folder / "lm.arpa").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(folder / "lm.arpa", **options)


@pytest.mark.parametrize("order", range(1, 6))
@pytest.mark.parametrize("compiled", [False, True])
def test_scores_are_those_of_the_definition(order, compiled, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_WORTH_COMPILING", 0 if compiled else math.inf)
    rng, words = random.Random(order), words_up_to("abéz", 4)
    for _ in range(5):
        table = drawn_table(rng, order)
        model = loaded(tmp_path, text_of(table, order))
        expected = [by_definition(table, order, word) for word in words]
        assert model.log_prob(words) == pytest.approx(expected, rel=1e-12)
        save(model, tmp_path / "again.arpa")
        assert load(tmp_path / "again.arpa").log_prob(words) == pytest.approx(expected, rel=1e-12)


def test_kenlm_agrees_on_a_pruned_file_and_on_what_we_write_of_it(tmp_path):
    kenlm, words = pytest.importorskip("kenlm"), words_up_to("abéz", 4)
    table = drawn_table(random.Random(0), 3)
    # KenLM needs every context, though not every suffix, and it scores -99 as a number.
    table = {ngram[:2]: (-1.5, -0.25) for ngram in table} | table
    table = {ngram: (max(log, -3), back_off) for ngram, (log, back_off) in table.items()}
    model = loaded(tmp_path, text_of(table, 3))
    save(model, tmp_path / "again.arpa")
    for name in "lm.arpa", "again.arpa":
        theirs = kenlm.Model(str(tmp_path / name))
        scores = [math.log(10) * theirs.score(" ".join(word)) for word in words]
        assert scores == pytest.approx(model.log_prob(words), rel=1e-6)


def sample(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcd", [8, 4, 2, 1], k=rng.randrange(7))) for _ in range(150)]


@pytest.mark.parametrize(
    "learner", [NGram(1), NGram(2, 0.5), NGram(3), NGram(4, 1), NGram(6)], ids=repr
)
def test_a_learnt_ngram_is_written_exactly(learner, tmp_path):
    model = learner.fit(Sample(sample(0), alphabet=[*"abcde", UNKNOWN])).model
    words = [*sample(0), *sample(1), "ez"]
    save(model, tmp_path / "lm.arpa")
    again = load(tmp_path / "lm.arpa")
    assert again.alphabet == model.alphabet
    assert to_pfa(again).log_prob(words) == pytest.approx(model.log_prob(words), rel=1e-13)
    theirs = pytest.importorskip("kenlm").Model(str(tmp_path / "lm.arpa"))
    scores = [math.log(10) * theirs.score(" ".join(word)) for word in words]
    assert scores == pytest.approx(model.log_prob(words), rel=1e-6)


def test_a_file_is_read_however_it_was_saved(tmp_path):
    variants = [
        SMALL.replace("\n", "\r\n"),
        "\ufeff" + SMALL,
        "Made by some toolkit\n\n" + SMALL.replace("\t", "  ").replace("\n", " \n").strip(),
        SMALL.replace("\n\n", "\n").replace("-99", "-inf").replace("=", " = "),
        gzip.compress(SMALL.encode()),
    ]
    for text in [SMALL, *variants]:
        logs = loaded(tmp_path, text).log_prob(["a", "b", "ab", "aa"]) / math.log(10)
        assert logs == pytest.approx([-0.325, -2.25, -2.125, -math.inf])


def test_samples_follow_each_state_s_own_shares(tmp_path):
    model = loaded(tmp_path, SMALL)
    shares = model.next_symbol()
    assert shares["a"] == pytest.approx(10**-0.125 / (10**-0.125 + 10**-1.25 + 10**-1.5))
    firsts = Counter(word[:1] for word in model.sample(20_000, seed=0))
    assert [firsts[own] / 20_000 for own in [("a",), ("b",), ()]] == pytest.approx(
        list(shares.values()), abs=0.01
    )
    ratios = renormalise(model).weights(["a", "b"]) / model.weights(["a", "b"])
    assert ratios[0] == pytest.approx(ratios[1])


def test_the_model_is_saved_and_pickled_as_any_other(tmp_path):
    model = loaded(tmp_path, SMALL)
    copies = [pickle.loads(pickle.dumps(model))]
    for name in "lm.json", "lm.json.gz", "lm.arpa.gz":
        save(model, tmp_path / name)
        copies.append(load(tmp_path / name))
    assert gzip.decompress((tmp_path / "lm.arpa.gz").read_bytes()).startswith(b"\\data\\")
    for copy in copies:
        assert type(copy) is LanguageModel
        assert copy("ab") == pytest.approx(model("ab"))
    with pytest.raises(UnknownSymbol):
        model.log_prob(["z"])


def test_labels_that_are_not_text_come_back_through_the_alphabet(tmp_path):
    model = NGram(2).fit([[0, 1, 2], [2, 1]]).model
    save(model, tmp_path / "lm.arpa")
    assert load(tmp_path / "lm.arpa").alphabet == ("0", "1", "2")
    assert load(tmp_path / "lm.arpa", alphabet=[2, 1, 0, 3])([1, 2]) == pytest.approx(model([1, 2]))
    with pytest.raises(FormatError, match="lacks the word '2'"):
        load(tmp_path / "lm.arpa", alphabet=[0, 1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ngram 2=3", "ngram 3=3", "line 3: expected ngram 2=count"),
        ("ngram 2=3", "ngram 2=2", "line 14: there are more 2-grams than the 2 declared"),
        ("ngram 2=3", "ngram 2=4", "line 16: the section ends after 3 of 4"),
        ("\\2-grams:", "\\3-grams:", r"line 11: expected \\2-grams:"),
        ("\\end\\\n", "", "line 15: .*cut short"),
        ("-2e-1\ta </s>\n\n\\end\\\n", "", "line 13: the file is cut short"),
        ("-0.75", "-0,75", "line 8: '-0,75' is not a log probability"),
        ("-0.75", "nan", "line 8: 'nan'"),
        ("-0.75", "-.e1", "line 8"),
        ("-0.75", "0.75", "line 8: .*above one"),
        ("-0.25", "1e999", "line 7: .*too large a back-off"),
        ("\ta a", "\ta", "line 13: too few fields"),
        ("\ta a", "\ta a b", "line 13: 'b' is out of place"),
        ("\ta a", "\ta c", "line 13: the word 'c' is not among the 1-grams"),
        ("\ta a", "\t<s> a", "line 13: .*listed twice"),
        ("\tb", "\ta", "line 8: the word 'a' is listed twice"),
        ("\tb", "\t\udce9", "line 8: .*not UTF-8"),
        ("</s>", "c", "lack </s>"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(old, new, message, tmp_path):
    with pytest.raises(FormatError, match=message):
        loaded(tmp_path, SMALL.replace(old, new).encode(errors="surrogateescape"))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    for content in SMALL.strip().encode(), gzip.compress(SMALL.encode()):
        for length in range(len(content)):
            with pytest.raises(FormatError):
                loaded(tmp_path, content[:length])
    with pytest.raises(LimitExceeded):
        loaded(tmp_path, SMALL.replace("=3", "=3000000000"))


def test_what_is_no_ngram_is_not_written(tmp_path):
    ngram = NGram(2).fit(["ab", "b"]).model
    shifted = ngram.from_operators(ngram.alphabet, np.roll(ngram.initial, 1), *ngram.parts[2:])
    spaced = NGram(2).fit(["a b"]).model
    for model in examples()["stopping-hmm"], mixture([ngram, ngram]), 2 * ngram, shifted, spaced:
        with pytest.raises(FormatError):
            save(model, tmp_path / "lm.arpa")
    assert not list(tmp_path.iterdir())


def test_a_large_model_scores_a_batch_as_it_scores_each_word():
    rng = np.random.default_rng(0)
    words = [(300 ** rng.random(rng.integers(12))).astype(int).tolist() for _ in range(6000)]
    model = NGram(4, 0.5).fit(Sample(words[:5000], alphabet=range(310))).model
    assert len(model.operators.stored_arcs().arcs.weights) > 20_000
    words = [*words[4500:5500], [309, 0, 309]]
    assert model.log_prob(words) == pytest.approx([model.log_prob([own])[0] for own in words])
    assert model.weights(words) == pytest.approx([model(own) for own in words], rel=1e-12, abs=0)
    prefixes = [model.prefix_log_prob([own])[0] for own in words]
    assert model.prefix_log_prob(words) == pytest.approx(prefixes)


def test_samples_over_many_labels_follow_the_next_symbol_distribution():
    rng = np.random.default_rng(0)
    words = [(100 ** rng.random(rng.integers(6))).astype(int).tolist() for _ in range(2000)]
    model = NGram(4, 1).fit(Sample(words, alphabet=range(100))).model
    for prefix in [1, 2], [3, 1, 1], [90]:
        drawn = model.sample(40_000, seed=0, prefix=prefix, length=len(prefix) + 1)
        counts = np.bincount([(*own, 100)[len(prefix)] for own in drawn], minlength=101)
        assert chisquare(counts, 40_000 * model.next_symbols([prefix])[0]).pvalue > 1e-3


@pytest.mark.parametrize("heading", ["iARPA", "\nqARPA 2 256 256"])
def test_the_variants_of_irstlm_are_not_taken_for_arpa(heading, tmp_path):
    with pytest.raises(FormatError, match="compile-lm"):
        loaded(tmp_path, f"{heading}\n\n{SMALL}".encode())


def test_the_layouts_of_other_toolkits_give_the_same_scores(tmp_path):
    irstlm = (
        f"\n{SMALL}".replace("ngram 1=4", "ngram  1=         4")
        .replace("ngram 2=3", "ngram  2=         5\n")
        .replace("-99\t<s>", "-1.5\t<s>")
        .replace("-1\t</s>", "-1\t</s>\t-1.1")
        .replace("-0.125", "-0.9\t<s> <s>\n-0.01\t</s> <s>\n-0.125")
        .replace("\n\n\\end", "\n\\end")
    )
    kenlm = SMALL.replace("-99\t<s>", "0\t<s>").replace("\tb\n", "\tb\t0\n")
    cmu = "Beginning of data mark: \\data\\\nngram 1=nr\n\n" + SMALL.replace("\t", " ")
    words = ["", "a", "ab", "ba", "aa"]
    expected = loaded(tmp_path, SMALL.encode()).weights(words).tolist()
    for text in irstlm, kenlm, cmu:
        assert loaded(tmp_path, text.encode()).weights(words).tolist() == expected
