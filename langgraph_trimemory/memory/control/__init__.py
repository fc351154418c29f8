"""Seeing, exporting and erasing what is stored of a user."""
