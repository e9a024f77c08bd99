"""The results of `compare`, `sweep` and `faults`.

Each has a module that puts it into an `Outline`, which `terminal.py`, `markdown.py` and
`html/experiment.py` render.
"""
