"""The reason `machine`: a command that was given the same files can differ only by the machine.

All of this has to hold:

- The text is the result of a command, or of a known agent's search tool (`commands.py`).
- The run started from the same files as its recording, and the call is the recorded one.
- The command runs no changed code from outside those files.
- The value did not come from a variable or an ignored file (`given.py`).

Then its lines may come in another order (`line_order.py`), a cut may fall elsewhere (`cuts.py`),
and versions, sizes, times, IDs and the machine's own paths may differ (`values.py`). Nothing else
may: no word and no plain number, so neither an exit status nor a count of tests.
"""
