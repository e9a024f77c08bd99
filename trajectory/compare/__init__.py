"""Ranks what tells failed runs from passed ones.

Each trait is tested alone, by Fisher's exact test, corrected for every candidate. The strongest
suspect must reach 0.025, and what comes with it 0.05. Up to five causes and three leads are listed.
`traits.py` reads 4,000 words of a text, 1,000 fields of a value, and the order of 60 tools.

Of two folders, the one that passes less often, or else the second, counts as failed. Two runs have
the same task if their first user message is equal.
"""
