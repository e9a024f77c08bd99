"""Agents on real frameworks, and the loopback servers that they are recorded against."""
