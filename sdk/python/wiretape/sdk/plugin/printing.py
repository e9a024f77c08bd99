"""Makes recorded text safe to print."""


def printable(line: str) -> str:
    """Escape a line that has control characters, so that it cannot steer a terminal."""
    return line if line.isprintable() else ascii(line)
