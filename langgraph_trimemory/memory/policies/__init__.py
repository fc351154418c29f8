"""A business's documents, and which of their rules are in force."""
