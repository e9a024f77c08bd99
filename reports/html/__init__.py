"""The one viewer: a run, or a suite or an experiment with all its runs, as an offline page.

`viewer/` holds its script and styles. `review.py`, `suite.py`, `service.py` and `experiment.py`
each turn a result into an overview, whose figures lead to the runs on a `Shelf`.
"""
