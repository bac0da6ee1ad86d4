"""The families whose words have a row of values for each step."""
