"""Plays a service's clients: sends it the recorded requests, and reads its replies."""
