"""The runs that the default learner makes, and their weights."""
