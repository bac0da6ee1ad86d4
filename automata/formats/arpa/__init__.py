"""The ARPA format of back-off n-gram language models, as KenLM and SRILM read and write it."""

from automata.formats.arpa.reading import read, recognises
from automata.formats.arpa.writing import write

__all__ = ["read", "recognises", "write"]
