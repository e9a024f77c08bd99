"""The agent's process: its variables, its start, its output and its signals."""
