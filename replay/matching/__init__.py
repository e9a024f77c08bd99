"""Decide which recorded exchange, if any, answers a live request, and when.

    matcher         picks the exchange; start here
    view            turns a request into one JSON tree
    compare         walks two such trees, and asks a `Judge` about each unequal value
    tolerance       the judge of a replay: it asks each reason in `replay/reasons/`
    text_tolerance  its part for what differs within a text, and `text_walk` finds those spots
    headers         chooses the headers that are compared
    reasons         holds the reasons of one replay, and what they have let pass
    live_values     writes this run's folders, IDs and times into replies
    live_secrets, placeholders, expiry    what a redacted value matches, and when a token expires
    order           the recorded order of calls
    jsonrpc         JSON-RPC's IDs
    candidates      which exchanges to try first

It may import `replay.reasons`, `replay.difference`, `settings` and `traffic`.
"""
