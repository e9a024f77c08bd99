"""Reads a finished cassette as what the agent did."""
