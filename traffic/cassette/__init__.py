"""The cassette: what it holds, and how it is written to a file and read back.

    model                     the dataclasses; start here
    reader, schema            from a file to a `Cassette`
    writer, lines             from a `Cassette` to a file
    delta                     a request stored as changes to an earlier one
    replacing, spares         recording over an older cassette without losing it
    room, versions            room on the disk; whether a file has changed meanwhile
    integrity, conflicts      checks of a file's bytes
    channel, grpc             how WebSockets, stdio servers and gRPC calls are stored
    local, files              how local tools and file changes are stored
    commits, refs             how a run's commits and branches are stored
    editing, ids, texts       small helpers: change a reply, name an exchange, list all texts

It may import `wire` and the modules directly in `traffic`.
"""
