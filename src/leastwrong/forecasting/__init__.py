"""A shape for series in time: its seasons, its drifting level, and their forward tests."""
