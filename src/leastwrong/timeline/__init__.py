"""The times and the series of a dated table, and how they are cut for forward tests."""
