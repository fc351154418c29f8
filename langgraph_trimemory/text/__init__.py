"""Pure functions on strings, each written once."""
