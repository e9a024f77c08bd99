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

An agent may notice these, beside the limits in docs/reference/seal.md:

- On replay a name has the addresses that it had, and a new name gets one in 192.88.99.0/24.
- A caught connection's peer is on loopback. In Docker without SYS_PTRACE, it loses its options.
- A recording first tries each server for up to a second. One that refuses does so on replay too.
- A closed port on this machine stays closed, unless the cassette answers for it.
- A server that speaks first, such as MySQL, is heard 0.2 s late on the first connection.
- A process cannot hide its memory from its own user.
- Where a process may read only its descendants, as on Ubuntu, a JavaScript test's `child.pid` is
  that of a small parent, which passes on every signal but SIGSTOP and SIGTSTP. Under pytest there,
  a child that native code started loses its exit status half a second after its end.
"""
