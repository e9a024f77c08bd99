"""Reads a finished cassette as what the agent did: its tree, state, blame, diff and contracts.

`build.py` makes a `Trajectory` (see `model.py`) out of a cassette, with the help of `agents.py`,
`conversations.py`, `tools.py`, `text_actions.py` and `prices.py`. The rest only reads it.
"""
