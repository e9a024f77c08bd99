"""A run, or a verdict on it, in the formats that other tools read."""
