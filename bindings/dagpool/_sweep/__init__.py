"""`dagpool sweep`: a workflow of steps over many values of their parameters."""
