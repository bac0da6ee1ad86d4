"""Every kind of table gives the words that were put into it."""

import csv
import gzip
import io
import json
import random
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from automata import MISSING
from automata.errors import AutomataError, FormatError, InvalidSetting, MissingExtra
from learning import read_sample, stream_samples
from learning.data.readers import formulas


def rows_of(table):
    return [list(table), *map(list, zip(*table.values(), strict=True))]


def delimited(table, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows_of(table))
    return io.StringIO(text.getvalue())


def parquet(table):
    data = io.BytesIO()
    pq.write_table(pa.table(table), data, row_group_size=2)
    return io.BytesIO(data.getvalue())


def workbook(sheets, change=None):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
        if change:
            change(*book.worksheets())
    return io.BytesIO(data.getvalue())


def json_lines(table):
    names, *rows = rows_of(table)
    return io.StringIO("\n".join(json.dumps(dict(zip(names, row, strict=True))) for row in rows))


FRAMES = {
    "mapping": dict,
    "pandas": pd.DataFrame,
    "pandas on Arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "lazy Polars": pl.LazyFrame,
    "Arrow": pa.table,
    "Arrow batch": pa.record_batch,
    "Arrow arrays": lambda table: {name: pa.array(cells) for name, cells in table.items()},
    "Arrow columns": lambda table: {name: pa.table(table)[name] for name in table},
    "Parquet": parquet,
}
KINDS = FRAMES | {
    "CSV": delimited,
    "TSV": lambda table: delimited(table, "\t"),
    "JSON Lines": json_lines,
    "gzipped Parquet": lambda table: io.BytesIO(gzip.compress(parquet(table).read())),
    "workbook": lambda table: workbook({"Log": rows_of(table)}),
}
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)

LOG = {
    "site": ["n", "s", "n", "n", "s"],
    "id": ["007", "007", "007", "007", "NA"],
    "step": ["bill", "scan", "scan", "scan", "scan"],
    "status": ["complete", "start", "complete", "start", "start"],
    "day": [2, 1, 1, 1, 1],
    "time": ["8:00", "9:00", "10:00", "9:30", "9:00"],
    "closed": [True, False, True, True, True],
}


@every_kind
def test_each_role_may_be_several_columns(make):
    sample = read_sample(
        make(LOG),
        case=["site", "id"],
        symbol=["step", "status"],
        order=["day", "time"],
        finished="closed",
    )
    assert sample.ids == (("n", "007"), ("s", "007"), ("s", "NA"))
    assert sample[0] == (("scan", "start"), ("scan", "complete"), ("bill", "complete"))
    assert len(sample.alphabet) == 3
    assert sample.finished.tolist() == [True, False, True]


@every_kind
def test_a_blank_event_is_refused_unless_it_is_declared_missing(make):
    table = {"id": ["x", "x", None, "x"], "step": ["a", None, None, "?"]}
    with pytest.raises(FormatError, match=r"(line|row|index) \d: .*'step' has no value.*missing="):
        read_sample(make(table), case="id", symbol="step")
    sample = read_sample(make(table), case="id", symbol="step", missing=[None, "?"])
    assert (list(sample), sample.alphabet) == ([("a", MISSING, MISSING)], ("a",))


@every_kind
def test_a_wide_table_has_gaps_before_a_rows_last_label_and_padding_after(make):
    rng = random.Random(0)
    rows = [rng.choices(["a", "b", None], k=4) for _ in range(40)] + [[None] * 4]
    table = {"id": [f"p{at}" for at in range(41)], "sex": ["f"] * 41}
    table |= {f"t:{at}": [row[at] for row in rows] for at in range(4)}
    for row in rows:
        while row and row[-1] is None:
            row.pop()
    for columns in ("t:0:t:3", ["t:0", "t:1:t:3"]):
        sample = read_sample(make(table), columns=columns, case="id")
        assert list(sample) == [tuple(cell or MISSING for cell in row) for row in rows]
        assert (list(sample.ids), sample.alphabet) == (table["id"], ("a", "b"))


@every_kind
def test_a_table_is_refused_until_its_columns_are_named(make):
    with pytest.raises(FormatError, match=r"case= and symbol=.*'site', 'id', 'step'"):
        read_sample(make(LOG))


def test_rows_without_a_header_have_gaps_and_padding_too():
    text = "a,,b\n,a,b,,\n , \nb,?,NA,b,NA\n"
    expected = [("a", MISSING, "b"), (MISSING, "a", "b"), (), ("b", MISSING, MISSING, "b")]
    cells = [line.split(",") for line in text.splitlines()]
    for make in (lambda: io.StringIO(text), lambda: workbook({"Words": cells})):
        assert list(read_sample(make(), "rows", missing=["?", "NA"])) == expected
        assert [*next(stream_samples(make(), "rows"))][:3] == expected[:3]
    assert read_sample(io.StringIO("a,?\n"), "rows", missing=["?"])[0] == ("a", MISSING)


def test_a_wide_row_may_stop_after_its_last_label():
    text = "id,t1,t2,t3\nx,a\ny,,b\nz,a,a,b\n"
    sample = read_sample(io.StringIO(text), case="id", columns="t1:t3")
    assert list(sample) == [("a",), (MISSING, "b"), ("a", "a", "b")]
    with pytest.raises(FormatError, match="line 5: the row has only 1"):
        read_sample(io.StringIO(text + "Source: a survey\n"), case="id", columns="t1:t3")


def test_integers_stay_integers_where_pandas_made_floats_of_them():
    frame = pd.DataFrame([[None, 1, 2], [2, None, 3]]).rename_axis("id")
    sample = read_sample(frame, columns=frame.columns, case="id")
    assert (list(sample), sample.ids) == ([(MISSING, 1, 2), (2, MISSING, 3)], (0, 1))
    assert set(map(type, sample.alphabet)) == {int}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "time:step"}, "'time' comes after 'step'"),
        ({"columns": "step:when"}, "no column 'when'"),
        ({"columns": "site:step", "case": "id"}, "takes in 'id'"),
        ({"columns": "step:day", "symbol": "step"}, "symbol= .* does not apply"),
        ({"case": "id", "symbol": []}, "symbol must be"),
        ({"case": "id", "symbol": {"step", "status"}}, "cannot be a set"),
        ({"case": "id", "symbol": "step", "missing": "?"}, "missing is a list"),
        ({"case": "id", "symbol": "step", "finished": "status"}, "line 2: .*'complete'"),
        ({"case": "id", "symbol": "step", "finished": "closed"}, "line 3: .*not finished"),
        ({"case": "id", "symbol": "step", "sheet": "Log"}, "applies to workbooks"),
    ],
)
def test_columns_that_make_no_words_are_refused(options, message):
    with pytest.raises(AutomataError, match=message):
        read_sample(delimited(LOG), **options)


@pytest.mark.parametrize(
    "closed",
    [["no", "Yes", "N"], [None, "1", None], [None, 1.0, 0.0], ["2024-01-31", None, None]],
)
def test_finished_may_be_given_at_some_events_or_as_a_date(closed):
    table = {"id": [1, 1, 2], "step": ["a", "b", "a"], "closed": closed}
    for make in (delimited, pd.DataFrame):
        sample = read_sample(make(table), case="id", symbol="step", finished="closed")
        assert sample.finished.tolist() == [True, False]


def test_a_case_that_does_not_say_whether_it_finished_is_refused():
    table = {"id": [1, 2, 3], "step": list("aaa"), "closed": [True, False, None]}
    with pytest.raises(FormatError, match=r"index 2: .*does not say"):
        read_sample(table, case="id", symbol="step", finished="closed")


def order_of(column, make):
    table = {"id": ["x"] * 3, "step": ["c", "a", "b"], "at": column}
    return "".join(read_sample(make(table), case="id", symbol="step", order="at")[0])


NANOSECONDS = pa.array([1_700_000_000_000_000_000 + extra for extra in (3, 1, 2)])
TYPED = {
    "integers": NANOSECONDS,
    "unsigned": pa.array([2**64 - 1, 5, 2**64 - 2], pa.uint64()),
    "times": NANOSECONDS.cast(pa.timestamp("ns")),
    "zoned times": NANOSECONDS.cast(pa.timestamp("ns", "Europe/Paris")),
    "far times": pa.array([datetime(9999, 1, 1), datetime(1066, 1, 1), datetime(2024, 1, 1)]),
    "durations": NANOSECONDS.cast(pa.duration("ns")),
    "times of day": pa.array([3, 1, 2]).cast(pa.time64("ns")),
    "seconds of the day": pa.array([time(10), time(8), time(9)], pa.time32("s")),
    "dates": pa.array([date(2024, 1, day) for day in (10, 1, 2)]),
    "decimals": pa.array([Decimal(f"1700000000.00000000{last}") for last in "312"]),
    "categories": pa.DictionaryArray.from_arrays([2, 0, 1], ["12", "1", "0"], ordered=True),
}


@pytest.mark.parametrize("kind", TYPED)
def test_typed_columns_order_exactly(kind):
    makers = [pa.table, parquet, FRAMES["pandas on Arrow"]]
    # Polars drops the order of Arrow's categories, and Python's times have no nanoseconds.
    makers += [lambda table: pl.DataFrame(pa.table(table))] * (kind != "categories")
    makers += [lambda table: pa.table(table).to_pandas()] * (kind != "times of day")
    assert {order_of(TYPED[kind], make) for make in makers} == {"abc"}


def test_declared_categories_order_as_declared():
    months = pd.Categorical([2, 12, 1], categories=[12, 1, 2], ordered=True)
    assert order_of(months, pd.DataFrame) == order_of(months, dict) == "abc"
    assert order_of(months.as_unordered(), pd.DataFrame) == "bca"
    levels = pl.Series(["high", "low", "mid"], dtype=pl.Enum(["low", "mid", "high"]))
    assert order_of(levels, pl.LazyFrame) == "abc"
    with pytest.raises(FormatError, match="lost its order"):
        order_of(months, lambda table: io.BytesIO(pd.DataFrame(table).to_parquet()))


def test_python_values_order_exactly():
    paris = ZoneInfo("Europe/Paris")
    repeated = [(10, 1), (30, 0), (40, 0)]
    for column in (
        [10**30 + 2, 10**30, 10**30 + 1],
        [2**53 + 1, 0.5, float(2**53)],
        [timedelta(days=days) for days in (10, -1, 2)],
        [datetime(2024, 10, 27, 2, at, tzinfo=paris, fold=fold) for at, fold in repeated],
        NANOSECONDS.to_numpy().astype("datetime64[ns]"),
    ):
        assert order_of(column, dict) == "abc"
    text = "".join(f'{{"id": 1, "step": {at}, "at": 1700000000.00000000{at}}}\n' for at in "21")
    assert read_sample(io.StringIO(text), case="id", symbol="step", order="at")[0] == (1, 2)


def test_columns_that_are_not_used_never_matter():
    frame = pd.DataFrame([[1, "a", [], {}]], columns=["id", "step", "note", "note"])
    arrow = pa.Table.from_arrays([[1], ["a"], [[]], [None]], list(frame.columns))
    lazy = pl.LazyFrame({"id": [1], "step": ["a"]}).with_columns(bad=pl.col("step").cast(int))
    for table in (frame, arrow, lazy):
        assert list(read_sample(table, case="id", symbol="step")) == [("a",)]
    with pytest.raises(FormatError, match="more than one column 'note'"):
        read_sample(frame, case="id", symbol="note")


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("at", range(3))
@pytest.mark.parametrize(
    "notes",
    [['"no end', "x", "y"], ['"5" disk', '"', '"a'], ['"open', "x", 'shut"'], ["x" * 200_000] * 3],
    ids=["unclosed", "several", "paired", "long"],
)
def test_a_stray_quotation_mark_in_an_unused_cell_loses_no_event(notes, at, delimiter):
    rows = [["id", "step"], ["1", "a"], ["1", "b"], ["1", "c"]]
    lines = [[*row[:at], own, *row[at:]] for row, own in zip(rows, ["note", *notes], strict=True)]
    text = io.StringIO("".join(delimiter.join(line) + "\n" for line in lines))
    if delimiter != "\t" and notes[0] == '"open':
        with pytest.raises(FormatError, match=r"line 2: .*runs on to line 4"):
            read_sample(text, case="id", symbol="step")
    else:
        assert list(read_sample(text, case="id", symbol="step")) == [("a", "b", "c")]


def test_stray_marks_anywhere_between_tabs_never_change_the_events():
    rng = random.Random(0)
    for _ in range(500):
        names = rng.sample(["id", "step", "x", "y", "z"], 5)
        lines = ["\t".join(names)]
        for step in "abc":
            cells = {name: rng.choice(['"q', 'q"', '"', '"q"', "q", ""]) for name in "xyz"}
            lines.append("\t".join(map((cells | {"id": "1", "step": step}).get, names)))
        sample = read_sample(io.StringIO("\n".join(lines) + "\n"), case="id", symbol="step")
        assert list(sample) == [("a", "b", "c")], lines


@pytest.mark.parametrize("delimiter", "\t,")
def test_quoted_notes_over_several_lines_stay_one_cell(delimiter):
    notes = ['Dear Ann,\n"thanks"', "Error\n\tat one\n\tat two", "a\tb\n\nc", "a\nb\tc"] * 150
    table = {"id": [1] * 600, "step": list(map(str, range(600))), "note": notes}
    sample = read_sample(delimited(table, delimiter), case="id", symbol="step")
    assert list(sample) == [tuple(table["step"])]


def test_arrays_of_lists_are_words():
    words = [["a", "b"], [], ["b"]]
    array = pa.array(words)
    for source in (array, pa.chunked_array([array]), pl.Series(words), array.to_pandas()):
        assert list(map(list, read_sample(source))) == words
    with pytest.raises(AutomataError, match=r"None in the word at index 0.*missing="):
        read_sample(pa.array([["a", None]]))
    assert read_sample(pa.array([["a", None]]), missing=[None])[0] == ("a", MISSING)
    with pytest.raises(FormatError, match="index 1 is None"):
        read_sample(pa.array([["a"], None]))


START = datetime(2024, 1, 2)
SHEET = [
    ["Orders", None, "exported", START],
    [],
    [None, "Order", "Step", "When"],
    [None, 1001, "pack", START + timedelta(days=30, hours=9)],
    [],
    [None, "007", 5, "2024-01-03 10:00"],
    [None, "1001", " pay ", START],
    [None, 1001, True, START + timedelta(seconds=1)],
]
COLUMNS = {"case": "order", "symbol": "step", "order": "when"}


def test_a_workbook_as_people_keep_it_gives_the_text_of_its_cells():
    sheets = {"Notes": [["Order", "the id"]], "Blank": [], "Log": SHEET, "Old": SHEET[:4]}
    sample = read_sample(workbook(sheets, lambda *made: made[-1].hide()), **COLUMNS)
    assert (sample.ids, list(sample)) == (("1001", "007"), [("pay", "TRUE", "pack"), ("5",)])
    with pytest.raises(FormatError, match=r"'Log', 'Old' all have these columns.*sheet="):
        read_sample(workbook(sheets), **COLUMNS)
    assert list(read_sample(workbook(sheets), sheet="old", **COLUMNS)) == [("pack",)]
    with pytest.raises(FormatError, match="no sheet 'New'; the sheets are 'Notes'"):
        read_sample(workbook(sheets), sheet="New", **COLUMNS)
    with pytest.raises(FormatError, match="sheet 'Log', row 9: cannot order by 'soon'"):
        read_sample(workbook({"Log": [*SHEET, [None, 1, "a", "soon"]]}), **COLUMNS)


def test_merged_cells_all_hold_their_value():
    def merge(sheet):
        sheet.merge_range("B2:C2", "school")

    sheets = {"Years": [["id", 1993, 1994, 1995], ["x", None, None, "work"]]}
    sample = read_sample(workbook(sheets, merge), columns="1993:1995")
    assert list(sample) == [("school", "school", "work")]


def test_numbers_in_a_workbook_are_never_ambiguous():
    assert order_of([999, 1.125, 2], KINDS["workbook"]) == "abc"


@pytest.mark.parametrize("kind", ["Parquet", "workbook"])
def test_a_damaged_file_gives_a_result_or_our_error(kind):
    rng, data = random.Random(kind), KINDS[kind](LOG).read()
    for end in range(8, len(data), 97):
        with pytest.raises(FormatError):
            read_sample(io.BytesIO(data[:end]), case="id", symbol="step")
    outcomes = set()
    for _ in range(150):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.randrange(len(data))] ^= rng.randrange(1, 256)
        try:
            read_sample(io.BytesIO(damaged.tobytes()), case="id", symbol="step")
            outcomes.add("read")
        except AutomataError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("kind", "module"), [("Parquet", "pyarrow"), ("workbook", "python_calamine")]
)
def test_the_extra_is_named_if_it_is_not_installed(kind, module, monkeypatch):
    source = KINDS[kind](LOG)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtra, match=r"\[tables\]"):
        read_sample(source, case="id", symbol="step")


def test_a_table_in_memory_has_no_format():
    with pytest.raises(InvalidSetting, match="apply to files"):
        read_sample(LOG, "csv", case="id", symbol="step")


@pytest.mark.parametrize("saved", [delimited, parquet, pd.DataFrame])
def test_a_table_with_the_standard_names_needs_no_options(saved):
    table = {
        "concept:name": ["pay", "order", "order"],
        "time:timestamp": ["2024-02-01", "2024-01-01", "2024-03-01"],
        "case:concept:name": ["x", "x", "y"],
        "org:resource": ["till", "web", "web"],
    }
    format = "csv" if saved is delimited else None
    assert list(read_sample(saved(table), format)) == [("order", "pay"), ("order",)]
    assert list(read_sample(saved(table), symbol="org:resource")) == [("web", "till"), ("web",)]


@pytest.mark.parametrize("header", [True, False])
def test_codes_that_pandas_made_floats_are_the_same_labels(header):
    text = pd.DataFrame([[1, 2, 1], [2, None, -9], [1, 1, None]]).to_csv(index=False, header=header)
    options = {"columns": "0:2"} if header else {"format": "rows"}
    for code in (-9, "-9.0"):
        sample = read_sample(io.StringIO(text), missing=[code], **options)
        assert list(sample) == [("1", "2", "1"), ("2", MISSING, MISSING), ("1", "1")]


@pytest.mark.parametrize("text", ["1.0,2.0", "1,1.0,1.1"])
def test_other_numerals_stay_as_they_are_written(text):
    assert read_sample(io.StringIO(text), "rows")[0] == tuple(text.split(","))


def test_a_wide_table_without_ids_skips_its_repeated_header_but_no_word():
    joined = read_sample(io.StringIO("Jan,Feb\na,b\nJan,Feb\nb,b\n"), columns="Jan:Feb")
    assert list(joined) == [("a", "b"), ("b", "b")]
    coded = read_sample(io.StringIO("1,2\n2,2\n1,2\n"), columns="1:2")
    assert list(coded) == [("2", "2"), ("1", "2")]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("labels", [("Leeds, UK", "York, UK", "Rome, IT"), ("0,5", "1,5", "2,25")])
def test_rows_whose_labels_hold_more_commas_than_there_are_separators(delimiter, quoting, labels):
    draw, text = random.Random(0), io.StringIO()
    words = [tuple(draw.choices(labels, k=draw.randint(1, 5))) for _ in range(20)]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(words)
    assert list(read_sample(io.StringIO(text.getvalue()), "rows")) == words


def test_what_lies_under_a_mask_is_not_read():
    masked = np.ma.array([1, -7, 0, 99], mask=[0, 1, 0, 1])
    sample = read_sample(masked, lengths=[3, 1])
    assert (list(sample), sample.alphabet) == ([(1, MISSING, 0), (MISSING,)], (0, 1))
    with pytest.raises(FormatError, match=r"index 1.*missing"):
        read_sample({"c": [1] * 4, "s": list("abcd"), "t": masked}, case="c", symbol="s", order="t")


@pytest.mark.parametrize("options", [{"case": "id", "symbol": "step"}, {"format": "rows"}])
def test_a_row_of_formulas_without_values_is_refused(options):
    def add(_, sheet):
        for column, formula in enumerate(["=A2", "=B2"]):
            sheet.write_formula(2, column, formula, None, "")

    book = workbook({"Notes": [], "R&D": [["id", "step"], [1, "pay"]]}, add)
    with pytest.raises(FormatError, match="'R&D', cell A3: the formula was saved without"):
        read_sample(book, **options)


@pytest.mark.parametrize(
    ("cell", "refused"),
    [
        ('<c r="AB3"><f>A1</f></c>', True),
        ('<c r="AB3" t="str"><f t="shared" si="0"/></c>', True),
        ('<x:c r="AB3">\n<x:f>A1</x:f>\n<x:v />\n</x:c>', True),
        ('<c r="AB3" t="str"><f>""</f><v></v></c>', False),
        ('<c r="AB3"><f>A1</f><v>0</v></c>', False),
        ('<c r="AB3" s="1"></c>', False),
    ],
)
def test_each_writers_formula_without_a_value_is_found(cell, refused):
    assert list(formulas._cells_in(cell.encode())) == [(2, 27, "AB3")] * refused


def test_a_formula_needs_no_value_in_a_title_or_an_unused_column():
    def add(sheet):
        sheet.write_formula("A1", "=TODAY()", None, "")
        sheet.write_formula("C3", "=A3", None, "")
        sheet.write_formula("B3", '="pay"', None, "pay")

    book = workbook({"Log": [[], ["id", "step", "note"], [1]]}, add)
    assert list(read_sample(book, case="id", symbol="step")) == [("pay",)]


@pytest.mark.parametrize("last", ["Total,,2", "TOTAL:,2,2", "Grand Total,,", "Total,a,b\n,,"])
def test_a_row_of_totals_is_not_read_as_a_case(last):
    table = f"id,Jan,Feb\n1,a,b\n2,b,b\n{last}\n"
    with pytest.raises(FormatError, match="line 4: the last row is named"):
        read_sample(io.StringIO(table), case="id", columns="Jan:Feb")


def test_a_case_may_be_named_total():
    wide = read_sample(io.StringIO("id,Jan\nTotal,a\nShell,b\n"), case="id", columns="Jan")
    log = read_sample(io.StringIO("id,do\nShell,b\nTotal,a\nTotal,b\n"), case="id", symbol="do")
    assert dict(zip(wide.ids, wide, strict=True)) == {"Total": ("a",), "Shell": ("b",)}
    assert dict(zip(log.ids, log, strict=True)) == {"Total": ("a", "b"), "Shell": ("b",)}
