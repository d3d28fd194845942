"""The parts of a `Model`, and how a fit gives each of them."""
