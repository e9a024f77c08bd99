"""Runs an agent that is a service: drives it, stops it, and extracts a conversation."""
