"""Searches for the cheapest cluster on which a log's queries meet a target."""
