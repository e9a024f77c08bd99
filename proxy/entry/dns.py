"""Answers a DNS query of the agent."""

import asyncio
import struct
from contextlib import closing, suppress
from ipaddress import IPv4Address, IPv6Address

from mitmproxy.dns import DNSMessage, Question, ResourceRecord
from mitmproxy.net.dns import response_codes, types

from ...session.session import Session
from .destination import DNS_PORT
from .names import Names
from .streams import udp_socket_to

_MOST_ADDRESSES = 12
"""More would not fit into one datagram."""
_PATIENCE = 5.0
_ACTED_ON = (types.SRV, types.TXT, types.MX)
_LOCAL_ONLY = ("_grpc_config.", "_grpclb.")
"""gRPC asks for these before each connection. A recording must not act on what a replay lacks."""


async def answer_query(
    data: bytes, server: str, names: Names, session: Session, *, over_tcp: bool = False
) -> bytes | None:
    """Return the reply. `server` is the one that the agent had asked."""
    try:
        query = DNSMessage.unpack(data)
    except (struct.error, ValueError):
        return None
    question = query.question
    if question is None:
        return query.fail(response_codes.FORMERR).packed
    if question.type in (types.A, types.AAAA):
        addresses = await names.look_up(question.name, session)
        if not addresses:
            return query.fail(response_codes.NXDOMAIN).packed
        return query.succeed(_records(question.name, question.type, addresses)).packed
    if _may_be_passed_on(question, names, session):
        with suppress(OSError, EOFError):
            async with asyncio.timeout(_PATIENCE):
                return await (_ask_by_tcp if over_tcp else _ask_by_udp)(data, server)
        return query.fail(response_codes.SERVFAIL).packed
    return query.succeed([]).packed


def _may_be_passed_on(question: Question, names: Names, session: Session) -> bool:
    """Tell whether a query for something else than an address may reach a server."""
    if question.name.startswith(_LOCAL_ONLY):
        return False
    host = ".".join(label for label in question.name.split(".") if not label.startswith("_"))
    if entry := names.passing_entry(host, session):
        session.mode.count_passed(entry)
        return True
    if question.type in _ACTED_ON:
        kind = types.to_str(question.type)
        note = f"a replay finds no {kind} record for {question.name}, unless --pass names {host}"
        session.mode.note(session.mode.redact(note))
    return not session.mode.is_offline


async def read_message(reader: asyncio.StreamReader) -> bytes:
    """Read one message of DNS over TCP."""
    return await reader.readexactly(int.from_bytes(await reader.readexactly(2)))


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(2) + message


def _records(name: str, kind: int, addresses: tuple[str, ...]) -> list[ResourceRecord]:
    # They may not be cached, since the next test's cassette needs its own look-ups.
    if kind == types.A:
        found = [ResourceRecord.A(name, IPv4Address(a), ttl=0) for a in addresses if ":" not in a]
    else:
        found = [ResourceRecord.AAAA(name, IPv6Address(a), ttl=0) for a in addresses if ":" in a]
    return found[:_MOST_ADDRESSES]


async def _ask_by_tcp(query: bytes, server: str) -> bytes:
    reader, writer = await asyncio.open_connection(server, DNS_PORT)
    with closing(writer):
        writer.write(framed(query))
        return await read_message(reader)


async def _ask_by_udp(query: bytes, server: str) -> bytes:
    with udp_socket_to(server, DNS_PORT) as link:
        link.send(query)
        return await asyncio.get_running_loop().sock_recv(link, 1 << 16)
