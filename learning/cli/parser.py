"""The command's arguments and help. Imports nothing heavy, so help answers at once."""

import argparse
import math
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, NoReturn, TypeAlias

from automata.formats.registry import FORMATS as MODEL_FORMATS
from learning.cli import help_texts
from learning.data.readers.names import DATE_ORDERS, FORMATS

Parser: TypeAlias = argparse.ArgumentParser

LEARNERS = {
    "em": "learning.em.batch:EM",
    "online-em": "learning.em.online.learner:OnlineEM",
    "spectral": "learning.moments.spectral:Spectral",
    "spectral-process": "learning.moments.process:SpectralProcess",
    "spectral-psr": "learning.moments.psr:SpectralPSR",
    "nnspectral": "learning.moments.nnspectral:NNSpectral",
    "convex": "learning.moments.convex:Convex",
    "tensor": "learning.em.tensor:Tensor",
    "nntensor": "learning.moments.nntensor:NNTensor",
    "quadratic": "learning.moments.quadratic:Quadratic",
    "merging": "learning.deterministic.state_merging:StateMerging",
    "ngram": "learning.deterministic.ngram:NGram",
    "gibbs": "learning.bayes.gibbs.sampler:Gibbs",
    "langevin": "learning.bayes.langevin.sampler:Langevin",
}
FAMILIES = {"pfa": "PFA", "stopping-hmm": "StoppingHMM", "process": "Process", "hmm": "HMM"}
COST_SEMIRINGS = ("tropical", "log", "nonnegative", "viterbi", "boolean")
SEMIRINGS = (*COST_SEMIRINGS, "real", "complex", "rational", "natural")


class _CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\nSee {self.prog} --help.\n")


class _Version(argparse.Action):
    def __call__(self, parser: Parser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(f"multiplicity-automata {version('multiplicity-automata')}")
        parser.exit()


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """The options. They name the `module`, and the function in it, `command`, to run."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = _build(arguments)
    options, extra = parser.parse_known_args(arguments)
    # argparse gives up on an optional file that comes after a flag.
    if extra and vars(options).get("words", "") is None and not extra[0].startswith("--"):
        options.words = extra.pop(0)
    parser.prog += f" {options.command}"
    if extra:
        parser.error(f"unrecognised arguments: {' '.join(extra)}")
    if None not in (vars(options).get("words"), vars(options).get("prefix")):
        parser.error("give either a file of prefixes or --prefix, not both")
    if vars(options).get("finished") is not None and options.unfinished:
        parser.error("give either --finished or --unfinished, not both")
    return options


def _build(arguments: Sequence[str]) -> Parser:
    """Only a command that is named gets its options, which keeps start-up short."""
    layout: dict[str, Any] = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }
    parser = _CommandParser(
        "automata", description=help_texts.SUMMARY, epilog=help_texts.TOUR, **layout
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )
    for name, (module, add_arguments) in _COMMANDS.items():
        summary, details, examples = help_texts.COMMANDS[name]
        aliases = [name[:-2] + "ze"] if name.endswith("ise") else []
        command = commands.add_parser(
            name,
            aliases=aliases,
            help=summary,
            description=details,
            epilog="examples:\n" + "\n".join(f"  {example}" for example in examples),
            **layout,
        )
        if {name, *aliases}.isdisjoint(arguments):
            continue
        command.set_defaults(module=module, command=name)
        add_arguments(command)
        command.add_argument("--json", action="store_true", help="write the result as JSON")
        command.add_argument("-q", "--quiet", action="store_true", help="no progress or summaries")
    return parser


def add_words(parser: Parser, *, optional: bool = False) -> None:
    """The sample file, and how to read it."""
    parser.add_argument(
        "words", nargs="?" if optional else None, help="a sample file, or - for standard input"
    )
    add = parser.add_argument_group("reading words").add_argument
    add("--format", **_choice(FORMATS, "told from the file by default"))
    add("--encoding", metavar="NAME", default="utf-8", help="the text encoding (default: utf-8)")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="VALUE",
        help="a value that stands for a symbol that was not seen; may be repeated",
    )
    add("--unfinished", action="store_true", help="the words have not ended yet")
    several = "For several columns, repeat an option or put commas between the names."
    add = parser.add_argument_group("reading a table", several).add_argument
    column: dict[str, Any] = {"action": "append", "metavar": "COLUMN"}
    add("--case", **column, help="the column of case ids")
    add("--symbol", **column, help="the column of events, where a row is an event")
    add("--order", **column, help="the column of times or numbers (default: row order)")
    add(
        "--columns",
        action="append",
        metavar="FIRST:LAST",
        help="the symbols, where a row is a word",
    )
    add("--finished", metavar="COLUMN", help="the column that says which cases have ended")
    add("--dates", **_choice(DATE_ORDERS, "how to read a date such as 01/02/2024"))
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the one with the columns)")


def add_model(parser: Parser, *, distribution: bool = False) -> None:
    """The model file, and how to read it."""
    parser.add_argument("model", help="a model file")
    add = parser.add_argument_group("reading the model").add_argument
    add("--from", dest="model_format", **_choice(MODEL_FORMATS, "all but openfst are recognised"))
    add("--symbols", metavar="FILE", help="an OpenFst symbol table")
    add("--output-symbols", metavar="FILE", help="a second table, for a transducer's outputs")
    add("--acceptor", action=argparse.BooleanOptionalAction, help="OpenFst arcs have one label")
    add("--semiring", **_choice(COST_SEMIRINGS, "how OpenFst's costs combine"))
    add("--goal", metavar="LABEL", help="the states of a DRN file to reach (default: goal)")
    if distribution:
        add("--process", action="store_true", help="read its weights as a process that never stops")


def _learn(parser: Parser) -> None:
    add_words(parser)
    _add_output(parser, "where to save the model")
    add = parser.add_argument_group("learning").add_argument
    add("--learner", **_choice(LEARNERS, "in place of the default learner"))
    add("--states", type=_at_least(1), metavar="N", help="the size (default: chosen from the data)")
    add("--seed", type=_at_least(0), metavar="N", help="the random seed (default: 0)")
    add(
        "--effort",
        type=_positive,
        metavar="X",
        help="scales the default learner's work (default: 1)",
    )
    add("--no-average", action="store_true", help="one small model, not an average of several")
    add("--family", **_choice(FAMILIES, "the class of model that EM fits"))
    add(
        "--clusters",
        type=_clusters,
        metavar="N",
        help="EM fits a mixture of N models, each of --states; auto chooses N",
    )
    add("--criterion", **_choice(("aic", "bic"), "what EM chooses the size by"))
    add("--init", metavar="START", help="a model file, or a learner's name, that EM starts from")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any other setting of the learner",
    )
    add("--min-count", type=_at_least(1), metavar="N", help="rarer labels become UNKNOWN")
    about = (
        "With these, EM fits an HMM to a table of values. Each --symbol is a channel of labels.\n"
        "With --columns, a bare --reals or --counts says what its cells hold."
    )
    add = parser.add_argument_group("other observations", about).add_argument
    column: dict[str, Any] = {"action": "append", "nargs": "?", "metavar": "COLUMN"}
    add("--reals", **column, help="columns of real numbers (Gaussian)")
    add("--counts", **column, help="columns of counts (Poisson)")
    add("--channels", action="store_true", help="there are only channels of labels")
    add("--covariance", **_choice(("diagonal", "full"), "that of --reals"))
    add = parser.add_argument_group("streams, with --learner online-em").add_argument
    add("--checkpoint", metavar="FILE", help="save the run here as it goes; resume if it exists")
    add("--checkpoint-every", type=_positive, metavar="SECONDS", help="how often (default: 30)")
    add("--new-words", action="store_true", help="on resuming, the input holds only unseen words")


def _score(parser: Parser) -> None:
    add_model(parser, distribution=True)
    add_words(parser)
    add = parser.add_argument
    add("--events", action="store_true", help="add the most surprising event, and the expected")
    add("--raw", action="store_true", help="give the weights themselves, in any semiring")
    _add_header(parser)


def _ask(parser: Parser) -> None:
    add_model(parser, distribution=True)
    add_words(parser, optional=True)
    add = parser.add_argument
    add("-p", "--pattern", metavar="REGEX", help="what a whole word must match, as in '.* pay .*'")
    add("--prefix", nargs="*", metavar="LABEL", help="one prefix, in place of a file")
    add("--length", type=_at_least(0), metavar="N", help="the words' length; a process needs it")
    add("--rest", action="store_true", help="add a guess at the events still to come")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="for --rest (default: 0)")
    _add_header(parser)


def _predict(parser: Parser) -> None:
    add_model(parser, distribution=True)
    add_words(parser, optional=True)
    add = parser.add_argument
    add("--prefix", nargs="*", metavar="LABEL", help="one prefix, in place of a file")
    add("--top", type=_at_least(1), default=5, metavar="N", help="labels a row (default: 5)")


def _compare(parser: Parser) -> None:
    add_words(parser)
    add = parser.add_argument
    add("other", help="the sample file to compare it with, read in the same way")
    add("--top", type=_at_least(1), default=10, metavar="N", help="changes to list (default: 10)")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="the random seed (default: 0)")


def _sample(parser: Parser) -> None:
    add_model(parser, distribution=True)
    add = parser.add_argument
    add("-n", "--count", type=_at_least(0), default=10, metavar="N", help="words (default: 10)")
    add("--seed", type=_at_least(0), metavar="N", help="the random seed (default: a fresh one)")
    add("--prefix", nargs="*", metavar="LABEL", help="the start of every word")
    add("--length", type=_at_least(0), metavar="N", help="cut words here; a process needs it")
    layouts = ("tokens", "characters", "pautomac", "jsonl")
    add("--format", **_choice(layouts, "tokens by default, or jsonl if a label is no token"))


def _convert(parser: Parser) -> None:
    add_model(parser)
    _add_output(parser, "where to write the model")
    add = parser.add_argument
    add("--to", **_choice(MODEL_FORMATS, "needed unless the suffix names it"))
    add("--as", dest="kind", **_choice(("ma", "fma", "pfa"), "change the model's class"))
    add("--over", **_choice(SEMIRINGS, "change its semiring"))
    add("--renormalise", action="store_true", help="make it a PFA with the same relative weights")
    add("--number-labels", action="store_true", help="write labels as numbers, in alphabet order")
    add("--write-symbols", metavar="FILE", help="where to write an OpenFst symbol table")
    add("--write-output-symbols", metavar="FILE", help="and a second, for a transducer's outputs")


def _regex(parser: Parser) -> None:
    parser.add_argument("expression", help="the text, or - for standard input")
    _add_output(parser, "where to save the model")
    parser.add_argument("--semiring", default="boolean", **_choice(SEMIRINGS, "boolean by default"))
    add = parser.add_mutually_exclusive_group().add_argument
    add("--alphabet", nargs="+", metavar="LABEL", help="the labels (default: its characters)")
    add("--alphabet-of", metavar="MODEL", help="take the labels from a model file")


def _arcs(parser: Parser) -> None:
    add_model(parser)
    help = "list the states' initial and final weights instead"
    parser.add_argument("--states", action="store_true", help=help)
    _add_header(parser)


def _summary(parser: Parser) -> None:
    add_model(parser)
    add_words(parser, optional=True)
    add = parser.add_argument
    layouts = ("text", "markdown", "latex", "html", "csv")
    add("--to", default="text", **_choice(layouts, "text by default"))
    add("--bootstrap", type=_at_least(0), default=0, metavar="N", help="refits, for intervals")
    add("--level", type=_positive, default=0.95, metavar="P", help="their level (default: 0.95)")
    add("--seed", type=_at_least(0), default=0, metavar="N", help="the random seed (default: 0)")
    add("--digits", type=_at_least(1), default=3, metavar="N", help="decimals (default: 3)")
    add("--max-states", type=_at_least(1), default=24, metavar="N", help="the most (default: 24)")


def _decode(parser: Parser) -> None:
    add_model(parser)
    add_words(parser)
    help = "give each word's likeliest cluster in a mixture instead"
    parser.add_argument("--clusters", dest="memberships", action="store_true", help=help)
    _add_header(parser)


def _minimise(parser: Parser) -> None:
    add_model(parser)
    _add_output(parser, "where to save the smaller model")


def _equivalent(parser: Parser) -> None:
    add_model(parser)
    parser.add_argument("other", help="the model file to compare it with")


def _construction(parser: Parser) -> None:
    add_model(parser)
    _add_output(parser, "where to save the result")


def _of_several(parser: Parser) -> None:
    _construction(parser)
    parser.add_argument("others", nargs="+", metavar="other", help="more model files, in order")


def _subsets(parser: Parser) -> None:
    _construction(parser)
    help = "stop past so many states, instead of at the usual limits"
    parser.add_argument("--max-states", type=_at_least(1), metavar="N", help=help)


def _determinise(parser: Parser) -> None:
    _subsets(parser)
    parser.add_argument("--minimise", action="store_true", help="find the one with fewest states")


def _complement(parser: Parser) -> None:
    _subsets(parser)
    help = "labels that words may hold besides the model's own"
    parser.add_argument("--alphabet", nargs="+", default=[], metavar="LABEL", help=help)


def _project(parser: Parser) -> None:
    _construction(parser)
    parser.add_argument("--side", required=True, **_choice(("input", "output"), "the side to keep"))


def _push(parser: Parser) -> None:
    _construction(parser)
    ends = _choice(("initial", "final"), "the initial states by default")
    parser.add_argument("--towards", default="initial", **ends)


def _shortest(parser: Parser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("-n", "--count", type=_at_least(1), default=1, metavar="N", help="words (default: 1)")
    add("--input", nargs="*", metavar="LABEL", help="list a transducer's outputs for this word")
    _add_header(parser)


def _draw(parser: Parser) -> None:
    add_model(parser)
    add_words(parser, optional=True)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", help=".svg, .png, .pdf or .dot (default: print the DOT)")
    add("--max-states", type=_at_least(1), metavar="N", help="the most states to show")
    add("--max-arcs", type=_at_least(1), metavar="N", help="the most arrows to show")
    add("--threshold", type=float, metavar="SHARE", help="leave out arrows fainter than this")
    add("--by", **_choice(("state", "label"), "what a node stands for"))


def _add_output(parser: Parser, help: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=help)


def _add_header(parser: Parser) -> None:
    parser.add_argument("--header", action="store_true", help="name the columns, as on a terminal")


def _choice(names: Collection[str], purpose: str) -> dict[str, Any]:
    help = f"{purpose}: {', '.join(names)}"
    return {"choices": list(names), "metavar": "NAME", "type": str.lower, "help": help}


def _at_least(minimum: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}, not {text}")
        return int(text)

    return integer


def _clusters(text: str) -> int | str:
    with suppress(ValueError):
        return text if text == "auto" else _at_least(1)(text)
    raise argparse.ArgumentTypeError(f"must be a whole number or auto, not {text}")


def _positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a positive number, not {text}")


_COMMANDS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "learn": ("fitting", _learn),
    "score": ("scoring", _score),
    "ask": ("asking", _ask),
    "predict": ("scoring", _predict),
    "decode": ("summarising", _decode),
    "compare": ("comparing", _compare),
    "sample": ("sampling", _sample),
    "info": ("describing", add_model),
    "summary": ("summarising", _summary),
    "arcs": ("expressions", _arcs),
    "regex": ("expressions", _regex),
    "to-regex": ("expressions", add_model),
    "convert": ("models", _convert),
    "minimise": ("models", _minimise),
    "equivalent": ("models", _equivalent),
    "determinise": ("constructions", _determinise),
    "complement": ("constructions", _complement),
    "intersect": ("constructions", _of_several),
    "union": ("constructions", _of_several),
    "compose": ("constructions", _of_several),
    "invert": ("constructions", _construction),
    "project": ("constructions", _project),
    "push": ("constructions", _push),
    "shortest": ("constructions", _shortest),
    "draw": ("models", _draw),
}
