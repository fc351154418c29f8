"""Building a prompt: replaying the one before, compacting, quoting and counting."""
