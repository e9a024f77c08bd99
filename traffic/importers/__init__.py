"""Reads the recordings of other tools.

`importer.py` is the way in. `folders.py` finds the files of a folder, and `load.py` turns one into
a cassette. `formats.py` tells a file's format. Each format has a module that fills in a `Draft`; to
add one, write that module and list it in `formats.py`.

It may import the rest of `traffic`.

On the way in, bodies are decompressed, a `parsed_body` becomes compact JSON, and a stream gets one
chunk for each event. Playwright's body files are read only from the HAR's own folder, and never if
they are hidden.
"""
