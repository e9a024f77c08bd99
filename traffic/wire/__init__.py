"""The formats that bodies travel in. Nothing here knows about cassettes or providers.

    jsontree, walk, fieldpath         JSON, the one walker for it, and paths into it
    jsontext                          how a JSON text is written
    utf8, runs                        bytes as text; the long words of a text
    forms, compression, base64text    other encodings of a body
    sse, eventstream, deltas          streams, and text that is spread over their events
    protobuf, grpc_frames             the messages of gRPC
    waits                             how long a reply says to wait
    edits, alignment                  changing a text, and finding where two texts differ

It may import `traffic.errors` and `traffic.limits`.
"""
