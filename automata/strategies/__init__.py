"""Hypothesis strategies for semirings, words, automata and changes of basis.

Needs the `hypothesis` extra. Every value is built valid, never filtered, and shrinks towards few
states, few labels, and weights of zero and one.
"""

from automata.strategies.shapes import SHAPES, Shape
from automata.strategies.stochastic import hmms, pfas, processes, stopping_hmms
from automata.strategies.values import semirings, weights, words
from automata.strategies.weighted import automata, fmas, invertible_matrices

__all__ = [
    "SHAPES",
    "Shape",
    "automata",
    "fmas",
    "hmms",
    "invertible_matrices",
    "pfas",
    "processes",
    "semirings",
    "stopping_hmms",
    "weights",
    "words",
]
