"""Inference in a hidden Markov model from the likelihoods of each step, whatever it emits."""
