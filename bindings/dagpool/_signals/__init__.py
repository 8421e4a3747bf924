"""Signals: carbon intensities and prices over time, from users' files or built in."""
