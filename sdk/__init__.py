"""What runs inside the process of an agent or a test suite."""
