"""The running program: commands, the proxy and the agent process."""
