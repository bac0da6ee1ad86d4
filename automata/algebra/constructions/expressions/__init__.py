"""Weighted regular expressions: text to automata, and back."""
