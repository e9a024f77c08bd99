"""What the tests share: loopback upstreams, and ways to run wiretape."""
