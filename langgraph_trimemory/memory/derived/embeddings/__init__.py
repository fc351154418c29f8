"""The vectors of the application's own embeddings, for messages, documents and notes."""
