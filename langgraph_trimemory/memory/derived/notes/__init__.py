"""Notes: single sentences of a user's that will matter again, and which of them a request needs."""
