"""The language models that are built from the layers, and their files."""
