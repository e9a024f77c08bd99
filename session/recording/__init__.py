"""Makes a cassette of a run's calls, and decides whether it may replace an older one."""
