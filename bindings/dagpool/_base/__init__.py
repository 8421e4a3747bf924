"""Helpers that know nothing of scheduling: parsing, files, signals, arrays, text and figures."""
