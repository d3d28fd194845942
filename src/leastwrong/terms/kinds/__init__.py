"""The kinds of term, and how each is read from a formula. `terms/registry.py` lists them."""
