"""`serve control`: the cassettes of a test runner, such as pytest or vitest.

`folder.py` holds those in use. `cassettes.py` has the routes for any harness, and
`each_test.py` those for wiretape's own SDKs, whose summary `summary.py` writes. `trying.py` tries
other models on their tests.
"""
