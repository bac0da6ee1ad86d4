"""One word a line, the counted layouts, JSON Lines and arrays."""

import gzip
import io
import itertools
import json
import random
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from automata.errors import AutomataError, FormatError, InvalidSetting, LimitExceeded
from learning.data.readers.read import read_sample
from learning.data.readers.stream import stream_samples
from learning.data.readers.text import BLOCK


def read(content, *args, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return read_sample(io.BytesIO(data), *args, **options)


def counted(words, n_labels, prefix=""):
    lines = [prefix + " ".join(map(str, [len(word), *word])) for word in words]
    return "\n".join([f"{len(words)} {n_labels}", *lines, ""])


def random_words(n_words, labels, seed=0):
    rng = random.Random(seed)
    return [tuple(rng.choices(labels, k=rng.randrange(9))) for _ in range(n_words)]


CLEAN = {
    "get put\n\ncafé get\n": [("get", "put"), (), ("café", "get")],
    "ab\n\ncé\n": [("a", "b"), (), ("c", "é")],
    "3 2\n2 0 1\n0\n1 1\n": [(0, 1), (), (1,)],
    "3 2\n1 2 a b\n0 1 b\n1 0\n": [("a", "b"), ("b",), ()],
    '["a b", 7]\n[]\n"xy"\n': [("a b", 7), (), ("x", "y")],
}
SAVED = {
    "as it is": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "no last line end": lambda text: text[:-1].encode(),
    "blank lines after": lambda text: (text + "\n \n\n").encode(),
    "spaces at line ends": lambda text: text.replace("\n", " \t\n").encode(),
    "separate accents": lambda text: text.replace("é", "e\u0301").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("text", CLEAN)
def test_a_file_as_people_save_it_gives_the_same_words(text, saved, tmp_path):
    path = tmp_path / "sample"
    path.write_bytes(SAVED[saved](text))
    assert list(read_sample(path)) == CLEAN[text]


def test_standard_input_is_read_and_left_open(monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO(gzip.compress(b"a b\nb\n")))
    monkeypatch.setattr(sys, "stdin", stdin)
    assert list(read_sample("-")) == [("a", "b"), ("b",)]
    assert not stdin.closed


@pytest.mark.parametrize("blank", ["\xa0", "\u3000", "\u2009", "\x0c", "\x1f", "\x85", "\u2028"])
def test_only_spaces_and_tabs_part_labels(blank):
    town = f"San{blank}Remo"
    assert list(read(f"to {town}\n{blank}\t{town}{blank}\n")) == [
        ("to", town),
        (blank, town + blank),
    ]
    assert list(read(f"2 2\n2 to {town}\n0\n")) == [("to", town), ()]
    assert list(read(f"2 2\n1 2 to {town}:1{blank}2\n0 0\n")) == [("to", town), ()]
    assert list(read(f"a{blank}b\n{blank}\n")) == [("a", blank, "b"), (blank,)]


@pytest.mark.parametrize("layout", ["tokens", "characters", "pautomac", "abbadingo", "jsonl"])
def test_a_file_of_many_blocks_keeps_every_word_in_order(layout):
    labels = range(12) if layout in ("pautomac", "abbadingo") else "abé"
    words = [*random_words(25_000, labels), (labels[0],)]
    text = {
        "tokens": lambda: "\n".join(map(" ".join, words)),
        "characters": lambda: "\n".join(map("".join, words)),
        "pautomac": lambda: counted(words, 12),
        "abbadingo": lambda: counted(words, 12, "1 "),
        "jsonl": lambda: "\n".join(map(json.dumps, words)),
    }[layout]()
    assert list(read(text)) == words


def test_long_runs_of_empty_words_are_kept_except_at_the_end():
    gap = "\n" * (size := 2 * BLOCK + 9)
    sample = read(f"{gap}a b{gap}c{gap}")
    assert len(sample) == 2 * size + 1
    assert (sample[size], sample[-1]) == (("a", "b"), ("c",))
    assert list(read('ab\n\n""\n')) == [("a", "b"), (), ()]


def test_plain_labels_are_text_even_when_they_are_numbers():
    assert list(read("5 22 5\n007 7\n")) == [("5", "22", "5"), ("007", "7")]
    assert read("1 2\n1 2 3\n")[0] == ("1", "2")
    assert len(read("a\tb\nb\ta\na\ta\n")) == 3
    assert read("5 22\n5 22 5\n22 5 5 11\n")[0] == ("5", "22")


@pytest.mark.parametrize("labels", [range(2), range(3), range(1, 6), range(30)])
def test_plain_numbers_are_not_mistaken_for_a_counted_file(labels):
    for seed in range(40):
        words = [(seed % 5 + 1, 4), *random_words(40, labels, seed), (1,)]
        text = "\n".join(" ".join(map(str, word)) for word in words)
        assert len(read(text)) == len(read(text.partition("\n")[2])) + 1 == len(words)


def test_the_format_settles_characters_against_tokens():
    assert list(read("get\nput\n", "tokens")) == [("get",), ("put",)]
    assert list(read(" a b \n", "characters")) == [("a", " ", "b")]
    assert list(read("[]\n[[]]\n")) == [tuple("[]"), tuple("[[]]")]


@pytest.mark.parametrize("n_before", [40, 40_000])
def test_a_stray_space_in_a_word_list_is_asked_about(n_before):
    lines = [format(number, "b") for number in range(n_before)]
    with pytest.raises(FormatError, match=f"line {n_before + 1}: '1 0' holds a space"):
        read("\n".join([*lines, "1 0", "11"]))


def test_a_stray_space_is_noticed_in_a_short_list_too():
    with pytest.raises(FormatError, match="line 3: 'ice cream' holds a space"):
        read("cat\ndog\nice cream\nfish\n")
    assert read("get\nput\nget put\nget\n")[0] == ("get",)


def test_labels_with_spaces_between_tabs_are_not_cut_up():
    text = "check stock\tpay\norder\tcheck stock\tship\n"
    with pytest.raises(FormatError, match='"rows"'):
        read(text)
    assert read(text, "rows")[0] == ("check stock", "pay")
    assert list(read("a\tb c\nb \ta\n")) == [("a", "b", "c"), ("b", "a")]


def test_quotation_marks_and_brackets_do_not_become_labels():
    assert list(read('"ab"\n""\n"b"\n')) == [("a", "b"), (), ("b",)]
    assert list(read("[-1, 2]\n[3]\n")) == [(-1, 2), (3,)]
    for text in ('"get put"\n"put"\n', "['a', 'b']\n['c']\n", "[0.5, 1]\n"):
        with pytest.raises(FormatError):
            read(text)


def test_words_with_commas_between_labels_need_their_format():
    text = 'a,b,c\nb,"x, y",,\n\nc,a\n'
    with pytest.raises(FormatError, match='"rows"'):
        read("a,b,c\nb,a\nc,a\n")
    assert list(read(text, "rows")) == [("a", "b", "c"), ("b", "x, y"), (), ("c", "a")]
    assert len(read("well, yes\nno, not at all, no\nso it is\n")[1]) == 5


def test_a_counted_alphabet_is_the_declared_one():
    assert read("2 5\n1 3\n0\n").alphabet == (0, 1, 2, 3, 4)
    assert list(read("2 2\n2 a b\n1 b\n")) == [("a", "b"), ("b",)]


def test_abbadingo_keeps_classes_and_drops_attributes():
    sample = read("2 2:s/time\n1 2:0.5 a:1.0,2.5/x b/y\n0 1 b:3.0\n")
    assert (list(sample), sample.classes) == ([("a", "b"), ("b",)], (1, 0))
    sample = read("2 2\nyes 2 10 20\n0 1 10\n")
    assert (sample.alphabet, sample.classes) == ((10, 20), ("yes", "0"))
    assert list(read("2 2\n1 2 7 x\n0 1 007\n")) == [("7", "x"), ("007",)]


def test_abbadingo_classes_are_integers_whatever_their_sign():
    assert read("3 2\n1 2 a b\n0 1 b\n-1 1 a\n").classes == (1, 0, -1)
    assert read("2 2\n+1 2 a b\n-1 1 b\n").classes == (1, -1)


def test_a_file_that_fits_both_counted_layouts_needs_its_format():
    both = "2 2\n1 0\n2 1 0\n"
    with pytest.raises(FormatError, match="fits both"):
        read(both)
    assert list(read(both, "pautomac")) == [(0,), (1, 0)]
    assert list(read(both, "abbadingo")) == [(), (0,)]
    assert read("40001 2\n" + "1 0\n" * 40_000 + "1 1\n")[-1] == (1,)
    assert read("40001 2\n" + "1 0\n" * 40_000 + "0 0\n")[0] == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2\n2 0 1\n3 1\n1 1\n", "line 3: .*given as 3, but the word has length 1"),
        ("1 2\n3 0 1\n", "line 2: .*given as 3"),
        ("5 2\n2 0 1\n0\n", "line 3: .*count of words is 5, but the file ends after 2"),
        ("5 2\n2 0 1\n4 1", "line 3: .*given as 4"),
        ("5 2\n", "line 1: .*ends after 0"),
        ("1 2\n2 0 1\n0\n", "line 3: .*there are more"),
        ("2 2\n2 0 1\n1 2\n", "line 3: .*symbol 2 is not a number below 2"),
        ("2 2\n2 0 1\n1 -1\n", "line 3: .*symbol '-1'"),
        ("3 2\n2 0 1\nx 1\n0\n", "line 3: .*does not start with a length"),
        ("3 2\n1 2 a b\n0 2 b\n1 0\n", "line 3: .*Abbadingo"),
        ("4 2\n1 2 a b\n0 1 b\n1", "line 4: .*a class and a length"),
        ("4 2\n1 2 a b\n0 1 b\n", "line 3: .*cut short"),
        ("A title\n" + counted(random_words(30, [0, 1]), 2), "line 1: .*expected a header"),
        ("# A title\n3 2\n2 0 1\n0\n1 1\n", "line 1: .*expected a header"),
        ("A title\nby us\n2 2\n1 2 a b\n0 0\n", "line 1: .*expected a header"),
        ("2 0 1\n0\n1 1\n3 0 1 1\n2 0 0\n", "line 1: .*expected a header"),
        ("1000000000000 2\n1 1\n", "count of words is 1,000,000,000,000"),
    ],
)
def test_a_file_that_nearly_fits_a_counted_layout_is_refused_with_the_line(text, message):
    with pytest.raises(FormatError, match=message):
        read(text)
    assert list(read(text, "tokens")) == [tuple(line.split()) for line in text.splitlines()]


def test_a_counted_file_cut_anywhere_is_refused():
    for prefix in ("", "1 "):
        text = counted([(0, 1, 1), (), (1, 1), (0,), (1, 0, 0, 1), (1, 1, 0)], 2, prefix)
        for end in range(3, len(text) - 1):
            with pytest.raises(FormatError):
                read(text[:end])


def test_a_fault_deep_in_a_counted_file_names_its_line():
    lines = counted(random_words(30_000, range(4)), 4).split("\n")
    lines[23_456] = "3 1"
    with pytest.raises(FormatError, match="line 23457:"):
        read("\n".join(lines))


def test_a_named_abbadingo_file_may_have_a_wrong_count():
    assert len(read("9 2\n1 2 a b\n0 1 b\n", "abbadingo")) == 2


def test_a_tiny_file_that_declares_a_billion_labels_is_refused():
    with pytest.raises(LimitExceeded, match="1,000,000,000 labels"):
        read("1 1000000000\n2 5 5\n")
    with pytest.raises(LimitExceeded):
        read_sample(np.array([[10**9]]))


@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_array_of_words_is_read_too(indent):
    words = [[], ["a", "b"], [1]]
    assert list(map(list, read(json.dumps(words, indent=indent)))) == words
    with pytest.raises(FormatError, match="line 3: a word is"):
        read('[\n["a"],\n[null]\n]')
    with pytest.raises(FormatError, match=r"line 3: .*not valid JSON"):
        read('[\n["a"],\n["b"')


def test_a_json_document_of_strings_is_not_taken_for_one_word(tmp_path):
    (tmp_path / "words.json").write_text('["ab", "c"]')
    with pytest.raises(FormatError, match="one word or many"):
        read_sample(tmp_path / "words.json")
    assert list(read_sample(tmp_path / "words.json", "jsonl")) == [("ab", "c")]


def test_json_objects_carry_ids_weights_classes_and_flags():
    sample = read(
        '{"word": ["a"], "id": "007", "class": "x", "weight": 2.5}\n\n'
        '{"word": "ba", "id": 7, "class": "y", "finished": false, "other": null}\n'
    )
    assert list(sample) == [("a",), ("b", "a")]
    assert (sample.ids, sample.classes) == (("007", 7), ("x", "y"))
    assert (sample.weights.tolist(), sample.finished.tolist()) == ([2.5, 1], [True, False])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('["a"', "one whole JSON value"),
        ('["a"], ["b"]', "one whole JSON value"),
        ("[1, true]", "strings or integers"),
        ('[["a"]]', "strings or integers"),
        ("[" * 100_000, "nested too deeply"),
        ('{"labels": []}', "no \"word\".*'labels'"),
        ('{"word": [], "weight": NaN}', '"weight" must be'),
        ('{"word": [], "id": 1}', "the first has none"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_line(line, message):
    with pytest.raises(FormatError, match=f"line 2: .*{message}"):
        read(f'["a"]\n{line}\n')


def test_hmmlearn_arrays_become_words():
    sample = read_sample([[0], [3], [1]], lengths=[2, 0, 1])
    assert (list(sample), sample.alphabet) == ([(0, 3), (), (1,)], (0, 1, 2, 3))
    assert list(read_sample(np.array([[1], [0]]))) == [(1, 0)]
    with pytest.raises(InvalidSetting, match="lengths="):
        read_sample(np.array([[1], [0]]), [1, 1])


@pytest.mark.parametrize(
    ("column", "lengths", "message"),
    [
        ([[0], [1]], [1], "sums to 1, but X holds 2"),
        ([[0], [-1]], [2], "-1 at index 1"),
        ([[0], [1]], [3, -1], "negative"),
        ([[0.5]], [1], "integers"),
        ([[0, 1]], [2], "one column"),
        ([[0], [1, 1]], [3], "array of integers"),
    ],
)
def test_bad_hmmlearn_arrays_are_refused(column, lengths, message):
    with pytest.raises(AutomataError, match=message):
        read_sample(column, lengths=lengths)


@pytest.mark.parametrize(
    ("text", "alphabet", "words"),
    [
        ("0 1 1\n1\n", [0, 1], [(0, 1, 1), (1,)]),
        ("011\n1\n", [0, 1], [(0, 1, 1), (1,)]),
        ("2 2\n2 0 1\n0\n", ["0", "1"], [("0", "1"), ()]),
        ("1 1\n", [0, 1], [(1, 1)]),
        ("10\n11\n", range(12), [(10,), (11,)]),
        ("get\nput\n", ["get", "put"], [("get",), ("put",)]),
        ("pop\n", ["get", "put"], [("pop",)]),
        ("ab ba\n", "ab ", [tuple("ab ba")]),
        ("ab\nba\nb a\nbb\n", "ab", [tuple("ab"), tuple("ba"), tuple("b a"), tuple("bb")]),
        ("a,b\nb,a\n", "ab,", [tuple("a,b"), tuple("b,a")]),
    ],
)
def test_words_are_read_in_a_models_labels(text, alphabet, words):
    sample = read(text, alphabet=alphabet)
    assert list(sample) == words
    assert sample.alphabet[: len(alphabet)] == tuple(alphabet)


def test_prefixes_are_read_as_unfinished():
    assert not read("2 2\n1 1\n0\n", finished=False).finished.any()


def test_what_cannot_be_read_is_refused_by_name(tmp_path):
    for source, message in [(tmp_path / "none", "No such file"), (tmp_path, "directory")]:
        with pytest.raises(FormatError, match=message):
            read_sample(source)
    for content, message in [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"a b\ncaf\xe9\n", "line 2: the byte 0xe9"),
        ("a b\n".encode("utf-16"), "utf-16"),
        (gzip.compress(b"a b\n" * 100)[:-9], "cannot read"),
    ]:
        with pytest.raises(FormatError, match=message):
            read(content)
    assert list(read("é b\n".encode("utf-16"), encoding="utf-16")) == [("é", "b")]
    for options in [{"format": "xml"}, {"encoding": "none"}, {"format": "tokens", "case": "id"}]:
        with pytest.raises(InvalidSetting):
            read("a b\n", **options)
    with pytest.raises(InvalidSetting, match="Sample takes"):
        read_sample([["a"]])


def test_reading_imports_nothing_heavy():
    program = (
        "import sys; from learning import read_sample; read_sample('-');"
        "print({'numba', 'pandas', 'scipy', 'sympy', 'sklearn'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", program], input=b"a b\n", capture_output=True)
    assert run.stdout.strip() == b"set()"


def test_a_stream_gives_the_same_words_in_small_samples():
    words = random_words(20_000, range(3))
    samples = list(stream_samples(io.StringIO(counted(words, 5))))
    assert [word for sample in samples for word in sample] == words
    assert max(map(len, samples)) < 2000
    assert samples[0].alphabet == (0, 1, 2, 3, 4)
    assert [*next(stream_samples(io.StringIO("01\n"), alphabet=[1, 0]))] == [(0, 1)]


def test_an_endless_stream_is_read_in_constant_memory():
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            size = len(buffer) // 8 * 8
            buffer[:size] = b"get put\n" * (size // 8)
            return size

    samples = stream_samples(Endless())
    assert next(samples)[0] == ("get", "put")
    tracemalloc.start()
    n_words = sum(map(len, itertools.islice(samples, 400)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * n_words


@pytest.mark.parametrize("kind", ["t", "b"])
def test_a_file_that_is_closed_or_for_writing_is_refused(tmp_path, kind):
    with (
        open(tmp_path / "out", "w" + kind) as file,
        pytest.raises(FormatError, match="out: it is not open for reading"),
    ):
        read_sample(file)
    with open(tmp_path / "out", "r" + kind) as file:
        pass
    with pytest.raises(FormatError, match=r"out: .*closed file"):
        read_sample(file)


@pytest.mark.parametrize("encoding", [None, 8, b"utf-8", "utf\0", "hex", "nothing"])
def test_an_encoding_that_is_not_one_is_refused(encoding):
    with pytest.raises(InvalidSetting, match="encoding"):
        read_sample(io.BytesIO(b"a b\n"), encoding=encoding)


def test_finished_is_not_taken_for_true_when_it_is_text():
    with pytest.raises(InvalidSetting, match="finished"):
        read_sample(io.StringIO("a b\n"), finished="no")


def test_a_sorted_file_of_tokens_may_begin_with_many_words_of_one_token(tmp_path):
    words = sorted([("a",)] * 60_000 + [("a", "b"), ("b", "a", "a")] * 50)
    (path := tmp_path / "sorted.txt").write_text("".join(" ".join(own) + "\n" for own in words))
    assert list(read_sample(path)) == words


def test_rows_follow_the_separator_that_excel_declares():
    assert list(read_sample(io.StringIO("sep=;\r\na,b;c\r\n"), "rows")) == [("a,b", "c")]
