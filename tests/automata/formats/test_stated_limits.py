import re
from pathlib import Path

import pytest

from automata import limits
from automata.engine.backends import base as backends
from automata.formats import text
from automata.formats.native import document, labels, polynomials
from automata.graphs import elimination, epsilon_removal
from automata.semirings import ratios, symbols

PAGE = Path(__file__).parents[3] / "docs" / "model-files.md"
MODULES = [limits, backends, elimination, epsilon_removal, ratios, symbols]
MODULES += [labels, document, polynomials, text]


@pytest.mark.parametrize("module", MODULES)
def test_the_manual_states_every_limit(module):
    stated = re.findall(r"^\| .* \| ([\d,]+)", PAGE.read_text("utf-8").split("## Limits")[1], re.M)
    stated += re.findall(r"\| ([\d,]+) steps", PAGE.with_name("algebra.md").read_text("utf-8"))
    values = {f"{value:,}" for name, value in vars(module).items() if name.startswith("MAX_")}
    assert values
    assert values <= set(stated)
