"""Writes the folder from which a real Spark loads a scheduler. See docs/plugin.md."""
