"""Answers that are not simply the recorded ones."""
