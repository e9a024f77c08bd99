"""The control API over stdin and stdout, for the pytest plugin.

A test makes three control calls, and over HTTP they would take longer than its own call.

    in:  NUMBER ENDPOINT JSON
    out: NUMBER STATUS JSON
"""

import asyncio
import sys
from collections.abc import Callable, Mapping

from ...replay.answering.made_up import INTERNAL_ERROR
from ...traffic.errors import reason_for
from ...traffic.limits import BODY_BYTES
from .api import Endpoint, call


async def serve_pipe(endpoints: Mapping[str, Endpoint], fail: Callable[[str], None]) -> None:
    """Answer until stdin closes, as it does however the other end stops."""
    reader = asyncio.StreamReader(limit=BODY_BYTES)
    protocol = asyncio.StreamReaderProtocol(reader)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    while line := await reader.readline():
        number, endpoint, body = line.split(b" ", 2)
        try:
            response = await call(endpoints, f"POST {endpoint.decode()}", body)
        except Exception as error:  # One test's trouble must not cost the others their proxy.
            fail(reason_for(error))
            response = INTERNAL_ERROR
        sys.stdout.buffer.write(b"%s %d %s\n" % (number, response.status, response.body))
        sys.stdout.buffer.flush()
