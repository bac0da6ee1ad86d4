"""`automata info`."""

from argparse import Namespace
from contextlib import suppress
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction

from automata.algebra.properties import is_deterministic, is_stochastic, never_stops
from automata.algebra.queries.probability import expected_length
from automata.algebra.totals.convergence import convergence
from automata.errors import AutomataError
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import AnyModel
from learning.cli.console import ESCAPES, note
from learning.cli.inputs import automaton_of, read_any
from learning.cli.output import write_json, written

_MOST_LABELS_LISTED = 20
_LONGEST_FRACTION = 80  # characters


def info(options: Namespace) -> None:
    """Write what a model is, a fact a line."""
    if isinstance(saved := read_any(options), EmissionHMM):
        from learning.cli.rows import describe_rows

        describe_rows(saved, options)
        return
    facts = _facts(automaton_of(saved), endless=never_stops(saved))
    if options.json:
        write_json(facts)
        return
    if isinstance(total := facts["total"], tuple):
        facts["total"] = f"({', '.join(map(_shown, total))})"
    if facts["converges"] and _shown(facts["spectral_radius"]) == "1":
        facts["spectral_radius"] = "just under 1"
    for name, value in facts.items():
        if value is not None:
            title = "states" if name == "n_states" else name.replace("_", " ")
            print(f"{title + ':':<17}{_shown(value).translate(ESCAPES)}")


def _facts(model: AnyModel, *, endless: bool) -> dict[str, object]:
    facts: dict[str, object] = {
        "class": type(model).__name__,
        "semiring": str(model.semiring),
        "n_states": model.n_states,
        "labels": len(model.alphabet),
        "alphabet": model.alphabet,
        "stochastic": is_stochastic(model),
        "process": endless,
        **dict.fromkeys(("deterministic", "converges", "spectral_radius", "total", "condition")),
        "expected_length": None,
    }
    try:
        facts["deterministic"] = is_deterministic(model)
        if not endless:
            answer = convergence(model)
            facts["total"], facts["converges"] = answer.total, answer.converges
            facts["spectral_radius"], facts["condition"] = answer.spectral_radius, answer.condition
    except AutomataError as error:
        note(f"Some facts are left out: {error}")
    if facts["converges"]:
        with suppress(AutomataError):  # most semirings have no probabilities
            facts["expected_length"] = expected_length(model)
    return facts


def _rounded(value: Fraction) -> Decimal:
    """A float may not have the range, and a decimal of all the digits is slow to make."""
    above, below = value.as_integer_ratio()
    cuts = [max(side.bit_length() - 128, 0) for side in (above, below)]
    context = Context(Emin=MIN_EMIN, Emax=MAX_EMAX)
    leading = context.divide(above >> cuts[0], below >> cuts[1])
    return context.multiply(leading, context.power(2, cuts[0] - cuts[1]))


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(
            [*map(repr, value[:_MOST_LABELS_LISTED]), *["..."] * (len(value) > _MOST_LABELS_LISTED)]
        )
    if isinstance(value, Fraction):
        if len(text := written(value)) <= _LONGEST_FRACTION:
            return text
        return f"about {_rounded(value):.12g} (--json gives the fraction)"
    return f"{value:.6g}" if isinstance(value, float) else written(value)
