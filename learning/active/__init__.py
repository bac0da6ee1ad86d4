"""Learning by asking: membership and equivalence queries."""
