"""The profile's slots, and the English rules that fill them."""
