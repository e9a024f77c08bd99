"""Key-shaped strings, built at run time so that none is in the repository."""

import random
import string

_random = random.Random(7)


def token(length=40, alphabet=string.ascii_letters + string.digits):
    return "".join(_random.choices(alphabet, k=length - 3)) + "".join(
        c if c in alphabet else alphabet[0] for c in "a7Z"
    )


def openai_key():
    return "sk-" + "proj-" + token(48)


def google_key():
    return "AI" + "za" + token(35)


def key_shapes():
    pem = "PRIVATE" + " KEY-----"
    return {
        "openai": openai_key(),
        "anthropic": "sk-" + "ant-api03-" + token(80),
        "google": google_key(),
        "aws": "AK" + "IA" + token(16, string.ascii_uppercase + "234567"),
        "github": "gh" + "p_" + token(36),
        "slack": "xo" + "xb-" + token(30),
        "jwt": ".".join(["ey" + "J" + token(20), "ey" + "J" + token(40), token(43)]),
        "pem": f"-----BEGIN {pem}\n{token(64)}\n{token(64)}\n-----END {pem}",
    }
