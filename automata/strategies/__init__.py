"""Hypothesis strategies for semirings, words, samples, automata and changes of basis.

Needs the `hypothesis` extra. Every value is built valid, never filtered, and shrinks towards few
states, few labels, and weights of zero and one. Importing this loads the rest of the library, so
that no example is timed while that happens, and makes Hypothesis print models as constructor calls.
"""

from automata import display
from automata.strategies.deadlines import prepare
from automata.strategies.pairs import equivalent_pairs, nearly_equivalent_pairs
from automata.strategies.printing import as_source, shown
from automata.strategies.sampling import samples, words, words_of
from automata.strategies.shapes import SHAPES, Shape
from automata.strategies.stochastic import hmms, pfas, processes, stopping_hmms
from automata.strategies.values import semirings, weights
from automata.strategies.weighted import automata, fmas, invertible_matrices

__all__ = [
    "SHAPES",
    "Shape",
    "as_source",
    "automata",
    "equivalent_pairs",
    "fmas",
    "hmms",
    "invertible_matrices",
    "nearly_equivalent_pairs",
    "pfas",
    "processes",
    "samples",
    "semirings",
    "stopping_hmms",
    "weights",
    "words",
    "words_of",
]

display.source = shown
prepare()
