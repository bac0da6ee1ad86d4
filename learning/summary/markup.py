"""Tables of text as plain text, Markdown, HTML and LaTeX. What a cell holds is never markup."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

_MARKDOWN = re.compile(r"[\\`*_\[<&|~$]")
_LATEX = str.maketrans(
    {own: f"\\{own}" for own in "#$%&_{}"}
    | {own: f"{{{own}}}" for own in "[*"}  # at the start of a row, they would be options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


class TextTable(NamedTuple):
    """Printable cells. The first `stubs` columns name the rows, and the rest are set right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    stubs: int

    def escaped(self, escape: Callable[[str], str]) -> "TextTable":
        header, *rows = ([escape(cell) for cell in row] for row in (self.header, *self.rows))
        return TextTable(escape(self.title), header, rows, self.stubs)


def as_text(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """Columns lined up for a terminal."""
    blocks = []
    for title, header, rows, stubs in tables:
        cells = [header, *rows] if header else rows
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines = [title]
        for row in cells:
            fills = (" " * (width - _width(own)) for own, width in zip(row, widths, strict=True))
            padded = (
                own + fill if at < stubs else fill + own
                for at, (own, fill) in enumerate(zip(row, fills, strict=True))
            )
            lines.append(("  " + "  ".join(padded)).rstrip())
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, *notes])


def as_markdown(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """Pipe tables."""

    def escape(text: str) -> str:
        if re.fullmatch(r"[-+.\de]+ \[[-+.,\de ]+\]", text):  # an interval makes no link
            return text
        return _MARKDOWN.sub(lambda found: f"&#{ord(found[0])};", text)

    blocks = []
    for title, header, rows, stubs in (table.escaped(escape) for table in tables):
        top = header or [""] * stubs
        rule = [":--" if at < stubs else "--:" for at in range(len(top))]
        lines = (f"| {' | '.join(row)} |" for row in (top, rule, *rows))
        blocks.append("\n".join([f"**{title}**\n", *lines]))
    return "\n\n".join([*blocks, *map(escape, notes)])


def as_html(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """A fragment for a page or a notebook."""

    def escape(text: str) -> str:
        # A notebook would typeset what lies between two dollar signs, or after a backslash.
        return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))

    def line(row: Sequence[str], tag: str, stubs: int) -> str:
        sides = ("left" if at < stubs else "right" for at in range(len(row)))
        pairs = zip(sides, row, strict=True)
        cells = (f'<{tag} style="text-align: {side}">{own}</{tag}>' for side, own in pairs)
        return f"<tr>{''.join(cells)}</tr>"

    lines = []
    for title, header, rows, stubs in (table.escaped(escape) for table in tables):
        head = f"<thead>{line(header, 'th', stubs)}</thead>" if header else ""
        lines.append(f"<table><caption>{title}</caption>{head}<tbody>")
        lines += [*(line(row, "td", stubs) for row in rows), "</tbody></table>"]
    return "\n".join([*lines, *(f"<p>{escape(note)}</p>" for note in notes)])


def as_latex(tables: Sequence[TextTable], notes: Sequence[str]) -> str:
    """Floating tables, for the `booktabs` package."""

    def escape(text: str) -> str:
        return re.sub(r"(?<![^\s}])-(?=\d)", "$-$", text.translate(_LATEX))

    blocks = []
    for title, header, rows, stubs in (table.escaped(escape) for table in tables):
        top, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
        lines = [
            rf"\begin{{table}}\centering\caption{{{title}}}",
            rf"\begin{{tabular}}{{{'l' * stubs}{'r' * (len(header) - stubs)}}}",
            r"\toprule",
            *([top, r"\midrule"] if header else []),
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, *map(escape, notes)])


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(own) in "WF" for own in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
