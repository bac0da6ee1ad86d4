"""`automata compare`."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict

from automata.alphabet import END
from automata.errors import InvalidSetting
from learning.cli.console import note
from learning.cli.inputs import read_words
from learning.cli.output import route, write_json, write_table
from learning.data.comparison import compare as comparison
from learning.data.comparison.changes import LEVEL, Change


def compare(options: Namespace) -> None:
    """Write the distance and the p-value, then a row for each clear change."""
    if options.words == options.other == "-":
        raise InvalidSetting("only one of the two samples can come from standard input")
    before = read_words(options)
    # Labels are matched as they are written, so the two files may be of different formats.
    after = read_words(Namespace(**vars(options) | {"words": options.other}), before.alphabet)
    found = comparison.compare(before, after, options.seed)
    clear = [change for change in found.changes if change.p_value <= LEVEL]
    listed = clear[: options.top]
    if options.json:
        changes = [
            asdict(change) | {"label": None if change.label is END else change.label}
            for change in listed
        ]
        write_json({"distance": found.distance, "p_value": found.p_value, "changes": changes})
        return
    print(f"distance\t{found.distance:.3g}\np_value\t{found.p_value:.3g}")
    if listed:
        print()
        columns: dict[str, Sequence[object]] = {
            "context": [_place(change) for change in listed],
            "label": [change.label for change in listed],
            **{
                name: [f"{getattr(change, name):.3g}" for change in listed]
                for name in ("before", "after", "p_value")
            },
        }
        write_table(columns, json=False, header=True)
    if found.p_value > LEVEL:
        note("The samples differ no more than chance would make them.")
    elif not clear:
        note("The samples differ, but no one step stands out.")
    elif len(clear) > len(listed):
        note("There are more changes; --top lists them.")


def _place(change: Change) -> str:
    return route(("(start)",) * change.at_start + change.context) or "(anywhere)"
