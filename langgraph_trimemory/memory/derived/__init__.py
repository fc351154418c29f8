"""Keeping what is computed from the log up to date, off the path of a turn."""
