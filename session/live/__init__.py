"""The calls of a run that may go live: which do, to which model, and which keep an answer."""
