"""The mitmproxy addons, one job each."""
