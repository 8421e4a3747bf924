"""Workloads, which say what jobs arrive: finding, reading, importing and describing them."""
