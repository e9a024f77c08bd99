"""Plays a service's clients: sends it the recorded requests, and reads its replies.

Requests go only to a process of the run, on loopback, and runs with the same recorded port take
turns. While a timer of the service runs, the replay keeps the recorded pace.
"""
