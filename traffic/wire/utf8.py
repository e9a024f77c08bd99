"""The one place where recorded bytes become text, and text becomes bytes."""


def decode(data: bytes) -> str:
    """Make text to read or search. A byte that is no UTF-8 becomes U+FFFD."""
    return data.decode(errors="replace")


def encode(text: str) -> bytes:
    """Make bytes to hash, search or send. Half of a surrogate pair becomes `?`."""
    return text.encode(errors="replace")


def decode_exactly(data: bytes) -> str:
    """Make text to edit or compare. `encode_exactly` gives back the very same bytes."""
    return data.decode(errors="surrogateescape")


def encode_exactly(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
