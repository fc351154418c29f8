"""Training the small heads that `search` serves."""
