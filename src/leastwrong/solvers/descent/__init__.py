"""Gradient descent. `rules.py` has the loops, and `driver.py` decides when they stop."""
