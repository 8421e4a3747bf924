"""The table of settings, their defaults, and how files and overrides change them."""
