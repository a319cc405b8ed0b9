"""Reading a dataset as users already have it."""
