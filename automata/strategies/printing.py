"""A model as the Python expression that builds it, for falsifying examples to be pasted.

The expression needs `Fraction` and the names that `automata` exports. It keeps the class, the
storage, the order of labels and states, and every bit of the weights.
"""

import inspect
import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import sympy
from sympy.printing.str import StrPrinter

from automata.models.fma import FMA
from automata.models.ma import MA, AnyModel
from automata.models.parts import Parts
from automata.models.stochastic import HMM
from automata.semirings.base import AnySemiring
from automata.semirings.maps import innermost, is_symbolic

_MOST_SHOWN = 10_000  # weights


def shown(model: object) -> str:
    """What a pretty printer shows: the source of any model that is short enough to paste."""
    assert isinstance(model, MA)
    count = sum(weights.size for weights in model.parts.stored())
    return (
        as_source(model) if count <= _MOST_SHOWN and not model.operators.implicit else repr(model)
    )


def as_source(model: AnyModel) -> str:
    """The constructor call that rebuilds `model`, as Hypothesis prints it in a falsifying example.

    Back-off storage, or one of your own, is written as arcs.

    >>> from automata import MA, NATURAL
    >>> print(as_source(MA(NATURAL, [1], [2], {"a": [[3]]})))
    MA(NATURAL, [1], [2], {'a': [[3]]})
    """
    call = _SourceWriter(model.semiring).call(type(model), model.parts)
    if model.names is None:
        return call
    call = f"({call})" if model.operators.block_diagonal and type(model) is MA else call
    return f"{call}.with_states({list(model.names)!r})"


class _SourceWriter(StrPrinter):  # type: ignore[misc]  # SymPy's classes are untyped
    """Writes calls over one semiring. SymPy finds the `_print_` methods by their names."""

    def __init__(self, semiring: AnySemiring) -> None:
        super().__init__()
        self._semiring, inner = semiring, innermost(semiring)
        self._field = inner if is_symbolic(inner) else None  # of which weights hold the symbols

    def call(self, kind: type[AnyModel], parts: Parts) -> str:
        operators, name = parts.operators, kind.__name__
        if operators.block_diagonal:
            blocks = [
                self.call(MA, Parts(parts.alphabet, parts.initial[span], own, parts.final[span]))
                for own, span in operators.blocks()
            ]
            total = " + ".join(blocks)
            return total if kind is MA else f"{name}.from_operators(*({total}).parts)"
        if operators.factored and not issubclass(kind, FMA):
            factored = self.call(FMA, parts)
            return (
                f"to_ma({factored})" if kind is MA else f"{name}.from_operators(*{factored}.parts)"
            )
        initial, final = self._value(parts.initial), self._value(parts.final)
        if (arrays := operators.as_arrays()) is None:
            return f"{name}.from_arcs({self._name()}, {initial}, {final}, {self._arcs(parts)})"
        if issubclass(kind, FMA):
            rest = [self._value(arrays.transitions[0]), self._by_label(parts, arrays.emissions)]
            rest += [] if issubclass(kind, HMM) else [final]
        else:
            rest = [final] if getattr(kind, "stops", True) else []
            rest.append(self._by_label(parts, arrays.transitions))
        return f"{name}({', '.join([self._name(), initial, *rest])})"

    def _arcs(self, parts: Parts) -> str:
        columns = (column.tolist() for column in parts.operators.arcs())
        arcs = [(s, parts.alphabet[x], t, weight) for s, x, t, weight in zip(*columns, strict=True)]
        epsilon = ", epsilon=object()" if None in parts.alphabet else ""
        return f"{self._value(arcs)}, alphabet={self._value(list(parts.alphabet))}{epsilon}"

    def _by_label(self, parts: Parts, arrays: Iterable[object]) -> str:
        pairs = zip(map(self._value, parts.alphabet), map(self._value, arrays), strict=True)
        return "{" + ", ".join(map(": ".join, pairs)) + "}"

    def _name(self) -> str:
        semiring = self._semiring
        if field := self._field:
            symbols = repr(" ".join(map(str, field.symbols)))
            if any(symbol != sympy.Symbol(symbol.name) for symbol in field.symbols):
                symbols = ", ".join(map(sympy.srepr, field.symbols))
            return repr(semiring).replace(repr(field), f"K := symbolic({symbols})")
        kind = type(semiring)
        if kind.__module__.startswith("automata.") or inspect.signature(kind).parameters:
            return repr(semiring)
        return f"{kind.__name__}()"

    def _value(self, value: object) -> str:
        if isinstance(value, np.ndarray | np.generic):
            return self._value(value.tolist())
        if isinstance(value, list):
            return f"[{', '.join(map(self._value, value))}]"
        if type(value) is tuple:
            return f"({', '.join(map(self._value, value))}{',' * (len(value) == 1)})"
        if isinstance(value, Fraction) and value.denominator == 1 and self._semiring.rational:
            return str(value)
        if isinstance(value, float) and math.isinf(value):
            return f"float('{value}')"
        return str(self.doprint(value)) if isinstance(value, sympy.Expr) else repr(value)

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        if self._field is None or symbol not in self._field.symbols:
            return str(sympy.srepr(symbol))
        return f"K.symbols[{self._field.symbols.index(symbol)}]"

    def _print_Rational(self, number: sympy.Rational) -> str:
        return str(number) if number.q == 1 else repr(Fraction(int(number.p), int(number.q)))
