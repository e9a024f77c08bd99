"""Gives the agent its recorded answers, each when it is due."""
