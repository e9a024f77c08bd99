"""The settings: what there is (`model.py`), and how it is read from a file (`file.py`)."""
