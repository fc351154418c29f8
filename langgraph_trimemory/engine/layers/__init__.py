"""The three paths, and the gate that mixes them."""
