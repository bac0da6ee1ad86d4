"""The type of a symbolic weight: `sympy.Expr`, or for mypy a stand-in.

mypy takes the first import below, and Pyright, which reads SymPy's source, the last.
"""

SYMPY_IS_TYPED = True

if not SYMPY_IS_TYPED:
    from automata.semirings.static import Formula as Formula
else:
    from sympy import Expr as Formula  # type: ignore[no-redef]

__all__ = ["Formula"]
