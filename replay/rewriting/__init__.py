"""Makes a new cassette or new rules from a recording: `accept`, `fork` and `calibrate`."""
