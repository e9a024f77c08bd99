"""A service's side of a replay: what its clients sent, and what it has to answer."""
