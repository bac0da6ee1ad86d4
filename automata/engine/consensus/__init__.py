"""The word most like a set of words, under edit distance."""
