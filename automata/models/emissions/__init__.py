"""Hidden Markov models whose states emit real numbers, counts or several channels."""
