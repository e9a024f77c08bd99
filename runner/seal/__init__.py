"""The seal, which takes the connections of an agent that does not use the proxy.

On Linux, a seccomp filter makes the kernel pause each call that names an address. The watcher reads
the address, asks `proxy/entry/catcher.py`, and connects the caller's own socket to the proxy. Where
the kernel cannot do that, Python and Node ask the same question from inside.

    seal       one run's seal, from its start to its end
    watcher    the thread that receives the paused calls
    call       one paused call, and the memory and socket of its caller
    addresses  what a call points to; `socket_table` reads the kernel's list of sockets
    network    what becomes of each kind of call
    orphans    keeps daemons within reach, where Linux lets only an ancestor read a process
    leftovers  answers for the processes that outlive the run
    inside/    the files that run in the agent's own processes

It is no sandbox: it stops a program that does not know of it, not one that works against it.
"""
