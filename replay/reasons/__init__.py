"""The reasons for which a live value may differ from the recorded one. Each is one module.

    place       wiretape knows both values: a folder, a user, a host, the latest commits
    clock       it was the time then, and it is the time now
    minted      the run made it up: a random ID, a temporary folder, a port
    tool_noise  a known program prints it anew on each run
    machine     a command was given the same files, and printed what is the machine's
    client      a known client's bookkeeping
    spelling    the provider's spec says that both forms mean the same
    wait        wiretape cut a recorded wait short
    rule        the user said so
    results     the user asked to compare only how each tool's call ended (`endings.py`)

The other modules help them:

    explanation, evidence   what a reason is asked, knows and answers; start here
    own_files, quotes       parts of `place`
    timestamps              reads dates and times for `clock`
    clock_source            tells `clock` whether the project reads UTC or the local time
    id_formats, origins     how made-up values look, and where each first appeared, for `minted`
    handles                 the IDs that a result hands out, for `minted`
    notices, cache_marks    when a background job's notice comes, for `client`
    logins                  the random values of an OAuth login, for `minted`
    saved_output            tells `tool_noise` a program's output from a saved log
    map_order               a `spelling` of protobuf
    programs/               the table of programs for `tool_noise`
    conversation            finds the results of tools, also those sent as plain text
    recording               chooses the evidence that a cassette keeps

A reason only gives evidence. `matching/tolerance.py` asks each, and reports what it let pass.

This package may import `traffic`, `settings` and `replay.difference`, but not `replay.matching`.
"""
