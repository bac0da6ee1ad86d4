import math

import numpy as np
import pytest

from automata.errors import FormatError, InvalidSetting, LimitExceeded
from automata.formats.io import load, save
from automata.models.ma import MA
from automata.semirings.exact import BOOLEAN
from automata.semirings.floats import LOG, NONNEGATIVE, REAL, TROPICAL, VITERBI
from tests.support.saved_models import examples, words_up_to

EXAMPLES = examples()
PARALLEL = "3 1 a 0.5\n3 1 a 1.5\n1"
TABLE = "<eps> 0\na 1\nb 7\n"


@pytest.fixture
def read(tmp_path):
    def read(text, table=None, **options):
        (tmp_path / "fst").write_bytes(text.encode())
        if table is not None:
            options["symbols"] = tmp_path / "table"
            options["symbols"].write_text(table, encoding="utf-8")
        return load(tmp_path / "fst", "openfst", **options)

    return read


def test_a_missing_weight_is_cost_zero(read):
    model = read("0 1 1\n1 1 2 0.5\n1\n")
    assert (model.semiring, model([1, 2, 2]), model([2])) == (TROPICAL, 1.0, math.inf)


def test_the_semiring_says_how_paths_combine(read):
    assert read(PARALLEL, TABLE, semiring=TROPICAL)("a") == 0.5
    assert read(PARALLEL, TABLE, semiring=LOG)("a") == pytest.approx(-0.186738, abs=1e-6)
    assert read(PARALLEL, TABLE, semiring=REAL)("a") == pytest.approx(math.exp(-0.186738), 1e-6)
    assert read(PARALLEL, TABLE, semiring=VITERBI)("a") == pytest.approx(math.exp(-0.5))
    with pytest.raises(FormatError, match="semiring=TROPICAL"):
        read(PARALLEL, TABLE)


def test_the_first_line_names_the_start_and_the_last_final_line_wins(read):
    model = read("999999999 4\r\n\r\n2 999999999 1\r\n999999999\t2  1 1\r\n2 7\r\n2 3\r\n")
    assert (model.n_states, model([]), model([1]), model([1, 1])) == (2, 4, 4, 5)


def test_an_empty_file_accepts_nothing(read):
    assert read("", TABLE).weights(["", "a"]).tolist() == [math.inf, math.inf]


def test_an_epsilon_cycle_is_summed(read):
    half, third, rest = (-math.log(p) for p in (1 / 2, 1 / 3, 2 / 3))
    text = f"0 1 nil {half}\n1 0 nil {third}\n1 2 a {rest}\n0 {half}\n2"
    model = read(text, "a 4\nnil 0", semiring=NONNEGATIVE)
    assert model.weights(["", "a", "aa"]) == pytest.approx([3 / 5, 2 / 5, 0])


def test_epsilon_arcs_that_cannot_be_removed_are_refused(read):
    with pytest.raises(FormatError, match="cycle of epsilon arcs"):
        read("0 1 0\n1 0 0\n1", semiring=LOG)
    star = [f"{at} 0 0 9.5\n0 {at} 0 9.5\n{at} {at} 97\n" for at in range(1, 5000)]
    with pytest.raises(LimitExceeded, match="new arcs"):
        read("".join(star) + "0", semiring=LOG)


def test_the_closure_of_a_large_lexicon_is_not_held_to_the_limit_of_elimination(read, monkeypatch):
    monkeypatch.setattr("automata.graphs.elimination.MAX_NEW_ARCS", 100)
    text = "".join(f"0 {n} {n} {n}.5\n{n} 0 0 0.25\n" for n in range(1, 51)) + "0\n"
    assert read(text, semiring=TROPICAL)([7, 50, 7]) == 7.5 + 50.5 + 7.5 + 3 * 0.25
    monkeypatch.setattr("automata.graphs.epsilon_removal.MAX_COPIED_ARCS", 50 * 50 - 1)
    with pytest.raises(LimitExceeded, match="new arcs"):
        read(text, semiring=TROPICAL)


def test_thousands_of_states_may_share_epsilon_cycles(read):
    star = [f"{at} 0 0 5.5\n0 {at} 0 4.5\n" for at in range(1, 5000)]
    model = read("".join(star) + "0", semiring=LOG)
    assert model("") == pytest.approx(-5.5 - math.log1p(-4999 * math.exp(-10)))  # starts at 1


def test_an_acceptor_printed_with_both_labels_is_read(read):
    assert read("0 1 97 97\n1 2 98 98 0.5\n2")([97, 98]) == 0.5
    assert read("0 1 a a\n1", TABLE)("a") == 0
    assert read("0 1 97 97\n1 2 98 98\n2")([97, 98]) == 0


def test_the_caller_says_what_the_fourth_field_is(read):
    text = "0 1 97 120\n1 2 98 121\n2"
    assert read(text, acceptor=True)([97, 98]) == 241
    assert read(text, acceptor=False)([(97, 120), (98, 121)]) == 0
    assert read("0 1 97 97\n1", acceptor=True)([97]) == 97
    assert read("0 1 7 8\n1", "7 1\n8 2", acceptor=False)([("7", "8")]) == 0
    assert read("0 1 a 2\n1", TABLE)("a") == 2  # the table has no name 2
    with pytest.raises(FormatError, match="line 2 has 3 fields, but a transducer"):
        read("0 1 1 1\n1 2 1\n2", acceptor=False)
    with pytest.raises(FormatError, match="line 1 has 5 fields, but an acceptor"):
        read("0 1 1 1 0.5\n1", acceptor=True)
    with pytest.raises(InvalidSetting, match="True or False"):
        read(text, acceptor="false")


def test_epsilon_on_one_side_is_none_and_on_both_is_removed(read):
    text = "0 1 #0 <eps> 0.5\n1 2 <eps> <eps> 0.25\n2 3 <eps> b\n3"
    for table in (None, TABLE + "#0 9"):
        model = read(text, table, acceptor=False)
        assert set(model.alphabet) == {("#0", None), (None, "b")}
        assert model([("#0", None), (None, "b")]) == 0.75


def test_names_need_no_table(read):
    assert read("0 1 a a 0.5\n1 2 @0@ @0@ 0.25\n2 0")("a") == 0.75
    assert read("0 1 a 0.5\n1 2 0\n2")("a0") == 0.5
    assert read("0 1 @_SPACE_@ @_SPACE_@\n1 2 a@_TAB_@ a@_TAB_@\n2")([" ", "a\t"]) == 0
    assert read("0\t1\ta\ta\n1\t2\t \t \n2\n").weights(["a ", "a"]).tolist() == [0, math.inf]
    assert read("0 1 b\n1", alphabet="abc").alphabet == ("a", "b", "c")


@pytest.mark.parametrize("name", ["San\xa0Remo", "\xa0", "a\u2028b", "a\x85", "\u3000", "a\x0cb"])
def test_other_blanks_are_part_of_a_name(name, read, tmp_path):
    assert read(f"0 1 {name} 0.5\n1")([name]) == 0.5
    model, path = MA(TROPICAL, [0], [0], {name: [[1]], "a": [[2]]}), tmp_path / "saved"
    for options in ({"symbols": tmp_path / "names"}, {}):
        save(model, path, "openfst", acceptor=False, **options)
        assert load(path, "openfst", **options)([name, "a"]) == 3
    fst = pytest.importorskip("pywrapfst")
    assert fst.SymbolTable.read_text(tmp_path / "names").find(name) == 1


@pytest.mark.parametrize(
    ("pairs", "options"),
    [
        ([(97, 120), (98, None), (None, 97)], {}),
        ([("a b", "0"), ("\t", None), (None, "0.5")], {}),
        ([("1", "2"), ("2", None), ("1", "1")], {"symbols": "table"}),
        ([(0, 1), (1, None), (1, 0)], {"symbols": "table"}),
        ([(0, "a b"), (1.5, None), (None, 0)], {"alphabet": [1.5, 0, "a b"]}),
    ],
)
def test_a_model_over_pairs_comes_back(pairs, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    costs = dict(zip(pairs, ([[0]], [[2]], [[math.inf]]), strict=True))
    model, words = MA(TROPICAL, [1], [0.5], costs), words_up_to(pairs, 2)
    save(model, "fst", "openfst", **options)
    again = load("fst", acceptor=False, **options)
    assert again.weights(words).tolist() == model.weights(words).tolist()
    with pytest.raises(FormatError, match="acceptor=False"):
        load("fst", "openfst", **options)


@pytest.mark.parametrize(
    "pair",
    [(None, None), ("1", "2"), ("a", "@0@"), ("a", "@_SPACE_@"), (0, 1), ("a", 1), ("a", "")],
)
def test_a_pair_that_would_come_back_changed_is_refused(pair, tmp_path):
    with pytest.raises(FormatError):
        save(MA(TROPICAL, [0], [0], {pair: [[1]]}), tmp_path / "fst", "openfst")


def test_a_cost_is_never_written_as_a_name(tmp_path):
    model, table = MA(TROPICAL, [0], [0], {"0.5": [[0.5]]}), tmp_path / "table"
    save(model, tmp_path / "fst", "openfst", symbols=table)
    assert load(tmp_path / "fst", symbols=table)(["0.5"]) == 0.5


def test_every_bit_of_a_cost_comes_back(tmp_path):
    bits = np.random.default_rng(0).integers(0, 0x7FF0 << 48, 2000)
    costs = np.append(bits.view(np.float64), [5e-324, -1e22, 0.1])
    arcs = [(0, at + 1, 0, cost) for at, cost in enumerate(costs)]
    save(MA.from_arcs(TROPICAL, [0], [0], arcs), tmp_path / "fst", "openfst")
    assert load(tmp_path / "fst", "openfst").operators.arcs().weights.tolist() == costs.tolist()


@pytest.mark.parametrize(
    ("text", "table", "message"),
    [
        ("0 1 97 120\n1 2 98 98\n2", None, "line 1: .*cost or an output label"),
        ("0 1 a 1\n1", None, "cost or an output label"),
        ("0 1 7 8\n1", "7 1\n8 2", "cost or an output label"),
        ("0 1 a b\n1", TABLE, "line 1: 'b' is not a number.*acceptor=False"),
        ("0 1 a 1\n1 2 b c\n2", None, "line 2: 'c' is not a number.*acceptor=False"),
        ("0 1 1 2 0.5\n1", None, "line 1 has 5 fields"),
        ("0 1 1\n# end", None, "line 2: the state '#'"),
        ("0 1 a a\n1 2 @P.CASE.NOM@ @P.CASE.NOM@", None, "line 2: .*flag diacritic"),
        ("0 0 @_IDENTITY_SYMBOL_@ @_IDENTITY_SYMBOL_@", None, "line 1: .*wildcard"),
        ("0 1 @0@\n0 2 a\n1 2 a\n2", None, "several paths"),
        ("0 1 @0@\n0\n1", None, "several paths"),
        ("0 0 @0@ 0.5\n0", None, "several paths"),
        ("0 1 c", TABLE, "line 1: 'c' is not in the symbol table"),
        ("0 1 1 nan", None, "line 1: 'nan' is not a number"),
        ("0 -Infinity", None, "infinite weight"),
        ("0", "a 1\nb 1", "table: line 2: .*repeated"),
        ("0", "a b 1", "table: line 1: expected"),
    ],
)
def test_a_fault_is_reported_with_its_place(text, table, message, read):
    with pytest.raises(FormatError, match=message):
        read(text, table)


def test_costs_that_a_semiring_would_lose_are_refused(read):
    with pytest.raises(FormatError, match="outside the range"):
        read("0 1000", semiring=NONNEGATIVE)
    with pytest.raises(FormatError, match="BOOLEAN cannot hold"):
        read("0 0.5", semiring=BOOLEAN)


@pytest.mark.parametrize(
    "name", ["log", "tropical", "viterbi", "boolean", "hmm", "sparse", "back-off", "blocks"]
)
def test_a_model_keeps_its_states_labels_and_weights(name, tmp_path):
    model = EXAMPLES[name]
    save(model, tmp_path / "fst", "openfst", symbols=tmp_path / "table")
    again = load(tmp_path / "fst", "openfst", symbols=tmp_path / "table", semiring=model.semiring)
    assert again.alphabet == model.alphabet
    np.testing.assert_allclose(again.initial, model.initial, rtol=1e-14)
    np.testing.assert_allclose(again.final, model.final, rtol=1e-14)
    np.testing.assert_allclose(again.operators.dense(), model.operators.dense(), rtol=1e-14)


@pytest.mark.parametrize("labels", [["0", "1"], [0, 1], [3, 9], ["<eps>", "é"], ["2", "1"]])
def test_a_table_keeps_the_types_of_labels(labels, tmp_path):
    model = MA(TROPICAL, [0], [0], {label: [[at + 1]] for at, label in enumerate(labels)})
    save(model, tmp_path / "fst", "openfst", symbols=tmp_path / "table")
    again = load(tmp_path / "fst", "openfst", symbols=tmp_path / "table")
    assert [again([label]) for label in labels] == [1, 2]


def test_without_a_table_labels_are_numbers_or_numbered(tmp_path):
    path = tmp_path / "fst"
    save(MA(TROPICAL, [0], [0], {1: [[1]], 5: [[math.inf]]}), path, "openfst")
    assert load(path, "openfst").weights([[1], [5]]).tolist() == [1, math.inf]
    save(
        MA(TROPICAL, [0], [0], {"a b": [[2]], None: [[3]]}), path, "openfst", alphabet=[None, "a b"]
    )
    assert path.read_text() == "0\t0\t2\t2.0\n0\t0\t1\t3.0\n0\n"
    assert load(path, "openfst", alphabet=[None, "a b"])([None]) == 3


def test_what_the_format_cannot_hold_is_refused(tmp_path):
    path, table = tmp_path / "fst", tmp_path / "table"
    for model, symbols, message in [
        (EXAMPLES["real"], table, "cannot hold -1e"),
        (EXAMPLES["symbolic"], table, "not weights of symbolic"),
        (EXAMPLES["hmm"], None, "0 is epsilon"),
        (MA(LOG, [0], [0], {"a b": [[0]]}), table, "label 'a b'"),
        (EXAMPLES["log"], tmp_path / "no" / "table", "cannot write"),
    ]:
        with pytest.raises(FormatError, match=message):
            save(model, path, "openfst", symbols=symbols)
    with pytest.raises(InvalidSetting, match="file of its own"):
        save(EXAMPLES["log"], path, "openfst", symbols=path)
    assert not list(tmp_path.iterdir())


def openfst_costs(text, table, arc_type, words):
    fst = pytest.importorskip("pywrapfst")
    symbols = fst.SymbolTable.read_text(table)

    def compiled(source):
        compiler = fst.Compiler(arc_type=arc_type, isymbols=symbols, acceptor=True)
        compiler.write(source)
        return compiler.compile()

    acceptor, costs = compiled(text).arcsort(), []
    for word in words:
        chain = "".join(f"{at} {at + 1} {label}\n" for at, label in enumerate(word))
        paths = fst.compose(compiled(f"{chain}{len(word)}\n"), acceptor)
        totals = fst.shortestdistance(paths, delta=1e-9, reverse=True)
        costs.append(float(totals[paths.start()]) if totals else math.inf)
    return costs, acceptor, symbols


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("semiring", "arc_type"), [(TROPICAL, "standard"), (LOG, "log64")])
def test_openfst_agrees_on_what_we_read_write_and_it_prints(
    seed, semiring, arc_type, read, tmp_path
):
    random, words = np.random.default_rng(seed), words_up_to("ab", 3)
    lines = [
        f"{random.integers(4)} {random.integers(4)} {random.choice(['a', 'b', '<eps>'])} "
        f"{random.uniform(1.5, 3):.3f}\n"
        for _ in range(12)
    ]
    text = "".join(lines) + "1 -0.25\n2\n"
    model = read(text, TABLE, semiring=semiring)
    ours = model.weights(words) * (1 if semiring == TROPICAL else -1)
    costs, acceptor, symbols = openfst_costs(text, tmp_path / "table", arc_type, words)
    assert ours == pytest.approx(costs, abs=1e-4)
    for is_acceptor in (True, False):
        printed = acceptor.print(symbols, symbols, acceptor=is_acceptor)
        again = read(printed, TABLE, semiring=semiring)
        assert again.weights(words) == pytest.approx(model.weights(words), abs=1e-4)
    save(model, tmp_path / "fst", "openfst", symbols=tmp_path / "table")
    costs, *_ = openfst_costs((tmp_path / "fst").read_text(), tmp_path / "table", arc_type, words)
    assert ours == pytest.approx(costs, abs=1e-4)


def test_openfst_takes_the_arc_that_declares_an_unread_label(tmp_path):
    fst = pytest.importorskip("pywrapfst")
    save(MA(TROPICAL, [0], [0], {1: [[1]], 5: [[math.inf]]}), tmp_path / "fst", "openfst")
    compiler = fst.Compiler(acceptor=True)
    compiler.write((tmp_path / "fst").read_text())
    weights = {arc.ilabel: float(arc.weight) for arc in compiler.compile().arcs(0)}
    assert weights == {1: 1, 5: math.inf}


def test_what_pynini_prints_by_default_is_read(read):
    pynini = pytest.importorskip("pynini")
    assert read(pynini.accep("ab").print())([97, 98]) == 0
    rewrite = pynini.cross("ab", "x").print()
    assert read(rewrite, acceptor=False)([(97, 120), (98, None)]) == 0
    with pytest.raises(FormatError, match="acceptor=False"):
        read(rewrite)


@pytest.mark.parametrize("seed", range(8))
def test_openfst_agrees_on_the_paths_of_a_transducer(seed, read, tmp_path):
    pynini, fst = pytest.importorskip("pynini"), pytest.importorskip("pywrapfst")

    def least_costs(text):
        compiler = fst.Compiler()
        compiler.write(text)
        paths, least = pynini.Fst.from_pywrapfst(compiler.compile()).paths(), {}
        while not paths.done():
            pairs = zip(paths.ilabels(), paths.olabels(), strict=True)
            word = tuple((given or None, made or None) for given, made in pairs if given or made)
            least[word] = min(least.get(word, math.inf), float(paths.weight()))
            paths.next()
        return least

    random = np.random.default_rng(seed)
    text = "".join(
        f"{source} {target} {random.integers(3)} {random.integers(3)} {random.integers(9) / 4}\n"
        for source in range(4)
        for target in [*range(source + 1, 5)] * 2
    )
    text += "4 0.5\n2\n"
    model, least = read(text, acceptor=False, semiring=TROPICAL), least_costs(text)
    assert model.weights(list(least)).tolist() == list(least.values())
    save(model, tmp_path / "saved", "openfst")
    assert {
        w: c for w, c in least_costs((tmp_path / "saved").read_text()).items() if c < 99
    } == least


WORDS_TXT = "<eps> 0\ncat 1\nsat 2\n#0 3\n<s> 4\n</s> 5\n"
GRAMMAR = """\
3\t1\tcat\tcat\t0.25
3\t0\t#0\t<eps>\t1.5
0\t1\tcat\tcat\t1
0\t0\tsat\tsat\t2
0\t0.75
1\t0\tsat\tsat\t0.5
1\t0\t#0\t<eps>
"""


def test_kaldi_s_grammar_keeps_its_back_off_arcs_and_its_state_numbers(read, tmp_path):
    model = read(GRAMMAR, WORDS_TXT, acceptor=False)
    assert model([("#0", None), ("sat", "sat")]) == 4.25
    save(model, tmp_path / "G.fst.txt", symbols=tmp_path / "new.syms")
    written = (tmp_path / "G.fst.txt").read_text()
    assert read(written, WORDS_TXT, acceptor=False).arcs() == model.arcs()
    fst = pytest.importorskip("pywrapfst")
    table = fst.SymbolTable.read_text(tmp_path / "table")
    compiled = []
    for text in GRAMMAR, written:
        compiler = fst.Compiler(isymbols=table, osymbols=table, keep_state_numbering=True)
        compiler.write(text)
        compiled.append(compiler.compile())
    assert fst.isomorphic(*compiled)
    numbered = read(compiled[0].print(), WORDS_TXT, acceptor=False)
    assert numbered.arcs() == model.arcs()


def test_each_side_of_a_transducer_may_have_its_own_table(tmp_path):
    arcs = [
        (0, ("k", 0), 1, 0.5),
        (1, ("<eps>", None), 2, 0),
        (2, (None, 7), 0, 2),
        (1, ("7", 7), 1, 0),
    ]
    model = MA.from_arcs(TROPICAL, {0: 0}, {2: 1}, arcs)
    path, tables = (
        tmp_path / "L.fst.txt",
        {"symbols": tmp_path / "i", "output_symbols": tmp_path / "o"},
    )
    save(model, path, **tables)
    assert set(load(path, **tables).arcs()) == set(model.arcs())
    for options in {"output_symbols": tmp_path / "o"}, {**tables, "acceptor": True}:
        with pytest.raises(InvalidSetting, match="for a transducer"):
            load(path, **options)
    fst = pytest.importorskip("pywrapfst")
    inputs, outputs = map(fst.SymbolTable.read_text, tables.values())
    compiler = fst.Compiler(isymbols=inputs, osymbols=outputs)
    compiler.write(path.read_text())
    path.write_text(compiler.compile().print(inputs, outputs))
    assert set(load(path, **tables).arcs()) == set(model.arcs())
