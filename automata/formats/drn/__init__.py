"""Storm's DRN files: discrete-time Markov chains, with exact or parametric probabilities."""

from automata.formats.drn.reading import read, recognises
from automata.formats.drn.writing import write

__all__ = ["read", "recognises", "write"]
