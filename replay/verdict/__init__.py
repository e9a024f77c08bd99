"""What a replay found: its findings, their causes, and how each is put into words."""
