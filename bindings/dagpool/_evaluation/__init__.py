"""`dagpool eval`, which compares schedulers on the same episodes."""
