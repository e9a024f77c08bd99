"""The per-user certificate authority and the trust bundle made from it."""
