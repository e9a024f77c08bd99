"""Runs an agent behind the proxy and returns the result: `running.run(spec)`.

One run needs `process/`, `surroundings/` and `seal/`. The other folders are built on runs.

Nothing here prints. It may import `proxy` and all that lies below it.
"""
