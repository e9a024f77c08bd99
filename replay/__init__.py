"""Decides which recorded exchange answers a request, and gives the findings and the verdict.

It opens no socket and knows nothing of mitmproxy. It may import `settings` and `traffic`.
"""
