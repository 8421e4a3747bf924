"""`dagpool bench` and `dagpool doctor`, which measure and check a machine."""
