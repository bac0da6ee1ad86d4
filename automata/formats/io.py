"""`save` and `load`: one pair of calls over every model format.

A write is atomic, and what a format cannot hold is refused before anything is written. A read
never runs code from the file.
"""

import gzip
import os
import pkgutil
from collections.abc import Iterable
from contextlib import ExitStack
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    Protocol,
    TypeAlias,
    TypedDict,
    Unpack,
    cast,
    overload,
)

import numpy as np

from automata.alphabet import Alphabet, Label
from automata.errors import Argument, FormatError, InvalidSetting
from automata.files import FilePath, replacing
from automata.formats.registry import FORMATS, format_to_write, named_format
from automata.formats.text import FileOptions, Files, ModelFile, placed
from automata.models.arguments import Values
from automata.models.clipped import Clipped
from automata.models.distribution import Distribution
from automata.models.emissions.base import AnyEmission, Emitted, checked_emission
from automata.models.emissions.hmm import EmissionHMM
from automata.models.language_model import LanguageModel
from automata.models.ma import K2, MA, AnyModel, K
from automata.models.psr import PSR
from automata.models.stochastic import HMM, PFA, StoppingHMM
from automata.models.transducer import Transducer
from automata.semirings.base import P2, AnySemiring, P, Semiring
from automata.semirings.floats import NonNegative

_GZIP_LEVEL = 6  # as the gzip command has it

# Nearly always an automaton. A true union would make every caller rule out the rare rest.
Loaded: TypeAlias = AnyModel | Any


class Codec(Protocol):
    """The functions of a format's module."""

    def recognises(self, file: ModelFile) -> bool:
        """Whether the file is in this format. Only a `recognisable` format needs this."""

    def read(self, file: ModelFile, options: FileOptions) -> Loaded:
        """The model in the file."""

    def write(self, model: Loaded, path: FilePath, options: FileOptions) -> Files:
        """What to write. Raises `FormatError` if the format cannot hold the model."""


def save(
    model: AnyModel | Distribution | EmissionHMM[Any],
    path: FilePath,
    format: str | None = None,
    *,
    alphabet: Iterable[Label] | None = None,
    symbols: FilePath | None = None,
    output_symbols: FilePath | None = None,
    acceptor: bool | None = None,
    goal: str | None = None,
) -> None:
    """Write a model to a file. If that fails, an existing file is left as it was.

    Args:
        model: Any model, or what `distribution` returns.
        path: Where to write it. A file whose name ends in `.gz` is gzipped.
        format: `json` (our own, which loses nothing), `pautomac`, `openfst`, `splearn`, `arpa` or
            `drn`. By default `json`, unless the path's suffix names another format.
        alphabet: For the formats that only number their symbols, the labels in that order.
            Needed unless the labels are such numbers themselves.
        symbols: For `openfst`, where to write the symbol table that names the labels.
        output_symbols: Where to write a second table, for a transducer's outputs.
        acceptor: For `openfst`, whether an arc has one label or two. By default it has two if the
            labels are pairs (input, output), or if the path ends in `.att`.
        goal: For `drn`, the label of the states where words end. By default "goal".

    Raises:
        FormatError: The format cannot hold the model, or the file cannot be written.
    """
    if not isinstance(model, MA | Clipped | EmissionHMM):
        raise InvalidSetting(f"save takes a model, such as fit.model, not a {type(model).__name__}")
    options = _checked_options(path, alphabet, None, symbols, output_symbols, acceptor, goal)
    format = format_to_write(path) if format is None else format
    _check_format(format, options)
    if isinstance(model, Clipped) and format != "json":
        raise FormatError(f"only json holds a clipped or squared model; {format} takes its .model")
    if isinstance(model, EmissionHMM) and format != "json":
        raise FormatError(f"only json holds an EmissionHMM; {format} is for automata over labels")
    files = _codec(format).write(model, path, options)
    with ExitStack() as stack:
        for target, content in files:
            stream = stack.enter_context(replacing(target))
            data, packs = content.encode(), os.fspath(target).lower().endswith(".gz")
            stream.write(gzip.compress(data, _GZIP_LEVEL, mtime=0) if packs else data)
            # A full disk must show before the other file of a pair is replaced.
            stream.flush()


class _LoadOptions(TypedDict, total=False):
    alphabet: Iterable[Label] | None
    symbols: FilePath | None
    output_symbols: FilePath | None
    acceptor: bool | None
    goal: str | None


if TYPE_CHECKING:

    class AsSaved(HMM[K], StoppingHMM[K], LanguageModel[K], Transducer[K], PSR[K], Clipped):  # type: ignore[misc, type-var]
        """A model whose class only its file knows, so it passes for one of any class."""

        # An `EmissionHMM` shares the other names, but its words are arrays.
        emissions: Any
        columns: tuple[str, ...] | None
        clusters: int | None

        @overload  # type: ignore[override, no-overload-impl]
        def over(
            self, semiring: P2, *, max_denominator: int | None = None, at: Values = None
        ) -> "AsSaved[P2]": ...
        @overload
        def over(
            self, semiring: K2, *, max_denominator: int | None = None, at: Values = None
        ) -> MA[K2]: ...


@overload
def load(
    path: FilePath, format: str | None = None, *, emission: Emitted
) -> EmissionHMM[Emitted]: ...
@overload
def load(  # type: ignore[overload-overlap]
    path: FilePath, format: Literal["pautomac"], *, alphabet: Iterable[Label] | None = None
) -> PFA[NonNegative]: ...
@overload
def load(  # type: ignore[overload-overlap]
    path: FilePath, format: Literal["arpa"], *, alphabet: Iterable[Label] | None = None
) -> LanguageModel[NonNegative]: ...
@overload
def load(  # type: ignore[overload-overlap]
    path: FilePath, format: Literal["pomdp"], *, semiring: P
) -> Transducer[P]: ...
@overload
def load(  # type: ignore[overload-overlap]
    path: FilePath, format: Literal["openfst"], *, semiring: K, **options: Unpack[_LoadOptions]
) -> MA[K]: ...
@overload
def load(
    path: FilePath, format: str | None = None, *, semiring: P, **options: Unpack[_LoadOptions]
) -> "AsSaved[P]": ...
@overload
def load(
    path: FilePath, format: str | None = None, *, semiring: K, **options: Unpack[_LoadOptions]
) -> MA[K]: ...
@overload
def load(
    path: FilePath,
    format: str | None = None,
    *,
    semiring: None = None,
    **options: Unpack[_LoadOptions],
) -> "AsSaved[Any]": ...
def load(
    path: FilePath,
    format: str | None = None,
    *,
    alphabet: Iterable[Label] | None = None,
    semiring: AnySemiring | None = None,
    symbols: FilePath | None = None,
    output_symbols: FilePath | None = None,
    acceptor: bool | None = None,
    goal: str | None = None,
    emission: AnyEmission | None = None,
) -> Loaded:
    """Read a model from a file.

    Args:
        path: The file, which may be gzipped.
        format: `json`, `pautomac`, `openfst`, `splearn`, `arpa`, `drn` or `pomdp`. All but
            `openfst` are recognised; that is known by a path that ends in `.att` or `.fst.txt`.
        alphabet: For the formats that only number their symbols, the labels in that order. It may
            be longer than the file needs; for PAutomaC, pass that of the sample. For
            `arpa`, the labels that the words stand for, if those are not text.
        semiring: For `openfst`, how to read the costs: `TROPICAL` (the least over paths), `LOG` or
            `NONNEGATIVE` (a sum of probabilities), `VITERBI` or `BOOLEAN`. Needed if a word may
            have several paths. For `json`, the model's semiring if it is not built in.
        symbols: For `openfst`, the file of the symbol table.
        output_symbols: That of a transducer's outputs, if they have a table of their own.
        acceptor: For `openfst`, as `fstcompile`'s flag. With False, the labels are pairs (input,
            output), and None on one side is epsilon. By default the file must be an acceptor.
        goal: For `drn`, the label of the states to reach. By default "goal".
        emission: For `json`, the model's emission, such as `Mine()`, if it is not built in.

    Raises:
        FormatError: The file is missing or malformed, or its weights do not make a model.
        LimitExceeded: It declares a model past a stated limit.
    """
    options = _checked_options(path, alphabet, semiring, symbols, output_symbols, acceptor, goal)
    options = options._replace(emission=None if emission is None else checked_emission(emission))
    if format is not None:
        _check_format(format, options)
    # An overflow leaves a weight outside its semiring, which building the model then refuses.
    with placed(path), np.errstate(all="ignore"):
        file = ModelFile(path)
        if format is None:
            format = _implied_format(options) or _recognised(file) or _by_suffix(path, file)
            _check_format(format, options)
        return _codec(format).read(file, options)


def recognised_format(path: FilePath) -> str | None:
    """The format that `load` tells from this file's content, if any."""
    with placed(path):
        return _recognised(ModelFile(path))


def _codec(format: str) -> Codec:
    return cast(Codec, pkgutil.resolve_name(f"automata.formats.{FORMATS[format].module}:"))


def _implied_format(options: FileOptions) -> str | None:
    """The format, if an option is given that no other takes."""
    for option in _given(options):
        if len(takers := [name for name, own in FORMATS.items() if option in own.options]) == 1:
            return takers[0]
    return None


def _recognised(file: ModelFile) -> str | None:
    candidates = (
        name
        for name, own in reversed(FORMATS.items())
        if own.recognisable and (own.may_be_json or not file.is_json)
    )
    return next((name for name in candidates if _codec(name).recognises(file)), None)


def _by_suffix(path: FilePath, file: ModelFile) -> str:
    if (format := named_format(path)) and not FORMATS[format].recognisable:
        return format
    if format in ("drn", "pomdp") and file.text.strip():  # their readers name the line at fault
        return format
    cause = (
        "neither JSON nor a PAutomaC, ARPA, DRN or POMDP model" if file.text.strip() else "empty"
    )
    advice = "; for OpenFst text, pass ", Argument("format", '"openfst"')
    raise FormatError(f"the file is {cause}", advice)


def _checked_options(
    path: object,
    alphabet: Iterable[Label] | None,
    semiring: object,
    symbols: FilePath | None,
    output_symbols: FilePath | None,
    acceptor: object,
    goal: object,
) -> FileOptions:
    for name in (path, *(own for own in (symbols, output_symbols) if own is not None)):
        if not isinstance(name, str | os.PathLike):
            raise InvalidSetting(f"a file is named by a string or a Path, not {name!r}")
    if not isinstance(semiring, Semiring | None):
        raise InvalidSetting(f"semiring must be one such as LOG, not {semiring!r}")
    if not isinstance(acceptor, bool | None):
        raise InvalidSetting(f"acceptor must be True or False, not {acceptor!r}")
    if not isinstance(goal, str | None) or goal == "":
        raise InvalidSetting(f"goal must be the name of a label, not {goal!r}")
    if output_symbols is not None:
        if symbols is None or acceptor:
            other = " is for a transducer, whose input table is given with ", Argument("symbols")
            raise InvalidSetting(Argument("output_symbols"), other)
        acceptor = False
    if alphabet is not None and symbols is not None:
        both = Argument("alphabet"), " or ", Argument("symbols")
        raise InvalidSetting("give ", both, ", not both: each names the labels")
    labels = None if alphabet is None else Alphabet(alphabet)
    return FileOptions(labels, semiring, symbols, output_symbols, acceptor, goal)


def _check_format(format: str, options: FileOptions) -> None:
    if format not in list(FORMATS):
        raise InvalidSetting(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    for name in _given(options):
        if name not in FORMATS[format].options:
            raise InvalidSetting(f"the format {format} has no use for ", Argument(name))


def _given(options: FileOptions) -> list[str]:
    return [name for name, value in options._asdict().items() if value is not None]
