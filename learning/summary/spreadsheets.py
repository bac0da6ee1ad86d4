"""Users' text in a cell that a spreadsheet may open."""

import re

_FORMULA = re.compile(r"(?![-+]?[0-9.]+$)\s*[-+=@].", re.DOTALL)


def inert(text: str) -> str:
    """`text`, after a quote if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
