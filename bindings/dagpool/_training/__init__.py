"""`dagpool train`, which runs the native trainer and keeps its results and checkpoints."""
