"""Tables of a model's parameters, for people to read."""
