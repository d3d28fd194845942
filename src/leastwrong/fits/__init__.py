"""The steps from a plan to a result: for one fit, a robust one, and one for each group."""
