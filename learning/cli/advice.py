"""An error's message in the command's terms: `format="tokens"` becomes `--format tokens`."""

from collections.abc import Mapping

from automata.errors import Argument, AutomataError

READING = {
    **{Argument(name): f"--{name}" for name in ("format", "encoding", "dates", "length")},
    **{Argument(name): f"--{name}" for name in ("case", "symbol", "order", "semiring", "symbols")},
    **{Argument(name): f"--{name}" for name in ("columns", "finished", "sheet", "goal", "missing")},
    Argument("output_symbols"): "--output-symbols",
    Argument("max_states"): "--max-states",
    Argument("missing", '[""]'): "--missing ''",
    Argument("format", '"openfst"'): "--from openfst",
    Argument("acceptor", "True"): "--acceptor",
    Argument("acceptor", "False"): "--no-acceptor",
    Argument("stopping", "False"): "--process",
}
WRITING = {
    Argument("alphabet"): "--number-labels",
    Argument("alphabet", "model.alphabet"): "--number-labels",
    Argument("symbols"): "--write-symbols",
    Argument("output_symbols"): "--write-output-symbols",
}


def as_options(error: AutomataError, options: Mapping[Argument, str]) -> str:
    """The message, with the option for each argument that `options` lists, whole or by name."""

    def spelt(argument: Argument) -> str:
        if argument not in options and (option := options.get(Argument(argument.name))):
            return option + " " + argument.value.strip('"')
        return options.get(argument, str(argument))

    return "".join(spelt(own) if isinstance(own, Argument) else str(own) for own in error.parts)
