"""Fits mitmproxy to wiretape: its types turned into ours, and the patches of its insides."""

from .quick_import import load_mitmproxy

load_mitmproxy()  # Before any module can load it the slow way.
