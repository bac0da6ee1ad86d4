"""What the samplers of the posterior share."""
