"""Questions to a model: patterns, conditioning, entropy, Hankel blocks and l2 approximation."""
