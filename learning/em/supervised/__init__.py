"""EM from states that are known in places."""
