"""Plausibly wrong constructions, and how often property tests catch them."""
