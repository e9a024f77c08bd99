"""Decides which recorded exchange, if any, answers a live request, and when."""
