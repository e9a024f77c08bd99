"""Decodes the API of each model provider into one neutral step.

`step.py` is what comes out, and `decode.py` is the way in. Each API has a module that ends in a
`PROVIDER`, whose `layout.py` tables tell the rest of wiretape where the API keeps things. To add
one, write that module and list it in `decode.py`.

It may import `traffic.cassette`, `traffic.wire` and `traffic.limits`.
"""
