"""What changed across a suite. `outline.py` says what is told, and each format lays that out."""
