"""Numba's disk cache, with a key that covers all that a kernel freezes, and with checked files.

Numba notices a change to a kernel's own file alone, though the machine code also holds the helpers
and constants of other modules. It also trusts whatever it finds on disk. Here a cache that is out
of date, damaged or full costs a compilation and nothing else. The key is worked out at a kernel's
first call, in time linear in the code that the kernel reaches.
"""

import enum
import hashlib
import inspect
import pickle
import sys
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.runtime import rtsys

# What these define is known by its name, and by the versions of Python, NumPy and Numba.
_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy", "scipy"}


class KernelCache(caching.FunctionCache):  # type: ignore[misc]  # Numba's classes are untyped
    """The compiled forms of one function. Raises `RuntimeError` if no folder can be written to."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, context: object) -> object:
        # Numba would first import all of its compiler, which takes longer than most commands.
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)

    def load_into(self, dispatcher: numba.core.dispatcher.Dispatcher) -> None:
        """Load each form that is up to date."""
        codegen = dispatcher.targetctx.codegen()
        for key in self._cache_file._load_index():
            match key:
                case ((signature, *_), _) if key == self._index_key(signature, codegen):
                    dispatcher.compile(signature)

    def _index_key(self, signature: object, codegen: object) -> Hashable:
        frozen = fingerprint(self._py_func, signature, numba.__version__, np.__version__)
        return super()._index_key(signature, codegen), frozen


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]  # as above
    """Stores the key and a checksum with the machine code.

    Damaged code would crash the process. And the index is written first, so after a failed write
    or a race it may point to the code of another key.
    """

    def save(self, key: Hashable, data: object) -> None:
        packed = serialize.dumps(data)
        super().save(key, (key, zlib.crc32(packed), packed))

    def load(self, key: Hashable) -> object:
        with suppress(Exception):  # a damaged pickle can raise anything
            saved_key, checksum, packed = super().load(key)
            if saved_key == key and checksum == zlib.crc32(packed):
                return pickle.loads(packed)
        return None

    def _load_index(self) -> dict[Hashable, str]:
        with suppress(Exception):
            index: dict[Hashable, str] = super()._load_index()
            if set(index.values()) == {self._data_name(at + 1) for at in range(len(index))}:
                return index
        return {}


def fingerprint(*roots: object) -> str:
    """A digest of some values, and of all the code and constants that they refer to."""
    texts, pending = [], list(roots)
    seen: dict[int, int] = {}
    while pending:
        value = pending.pop()
        if isinstance(value, FunctionType | type):
            if id(value) in seen:
                texts.append(f"#{seen[id(value)]}")
                continue
            seen[id(value)] = len(seen)
        text, parts = _described(value)
        texts.append(f"{text}/{len(parts)}")
        pending += parts
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


def methods_of(cls: type) -> dict[str, FunctionType]:
    """The public methods that a class itself defines."""
    members = vars(cls).items()
    return {name: own for name, own in members if isinstance(own, FunctionType) and name[0] != "_"}


def _described(value: object) -> tuple[str, list[object]]:
    """What a value is by itself, in a form that is the same in every process, and its parts."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value), []
    if isinstance(value, tuple | list):
        return "sequence", [type(value), *value]
    if isinstance(value, dict):
        return "dict", list(value.items())
    if isinstance(value, set | frozenset):
        return "set", sorted(value, key=repr)
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}", []
    if isinstance(value, CodeType):
        return f"{value.co_code.hex()}{value.co_names}{value.co_varnames}", list(value.co_consts)
    if isinstance(value, ModuleType):
        return value.__name__, []
    if isinstance(value, FunctionType | type):
        name = f"{value.__module__}.{value.__qualname__}"
        if _is_library(value.__module__):
            return name, []
        return name, _class_parts(value) if isinstance(value, type) else _function_parts(value)
    if isinstance(value, numba.types.BaseTuple):
        # Numba takes a named tuple's type for the same after its fields have changed places.
        methods = methods_of(getattr(value, "instance_class", object))
        return "tuple type", [getattr(value, "fields", None), *value, *methods.values()]
    if hasattr(value, "__wrapped__"):  # a kernel, or an intrinsic
        return "wrapper", [value.__wrapped__]
    text = repr(value)
    return type(value).__name__ if " at 0x" in text else text, []


def _function_parts(function: FunctionType) -> list[object]:
    names = sorted(set(_names(function.__code__)))
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    settings = [function.__defaults__, function.__kwdefaults__, vars(function)]
    return [function.__code__, *settings, *_with_attributes([*cells, *used], names, set())]


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that are named in `code`, or in the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _with_attributes(
    values: Iterable[object], names: list[str], opened: set[ModuleType]
) -> Iterator[object]:
    """The values, and whatever `module.name` could stand for."""
    for value in values:
        yield value
        if isinstance(value, ModuleType) and not (value in opened or _is_library(value.__name__)):
            members = [vars(value)[name] for name in names if name in vars(value)]
            yield from _with_attributes(members, names, opened | {value})


def _class_parts(kind: type) -> list[object]:
    if issubclass(kind, enum.Enum):
        return [(member.name, member.value) for member in kind]
    if issubclass(kind, numba.types.Type):
        # Its layout is registered beside it, where no reference leads.
        return [zlib.crc32(Path(inspect.getfile(kind)).read_bytes())]
    return [getattr(kind, "_fields", None), getattr(kind, "_field_defaults", None)]


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
