"""Rules on what a run must and must not do. `checking.py` is the way in.

To add a rule, give it a key in `model.Contract`, and a function and a row in `rules.py`.
"""
