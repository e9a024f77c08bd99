"""The work of a command that needs more than one run, or more than a run. One file each."""
