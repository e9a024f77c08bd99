"""One class for each mode. It answers a call or lets it go live, and it finishes its run.

base      every call goes live, and nothing is kept
replay    the cassette answers, and nothing goes live (replay, accept)
record    every call goes live, and is recorded
resume    the cassette answers a part, and the whole is recorded (fork, extend, update)
outside   a test harness has no cassette in use
"""
