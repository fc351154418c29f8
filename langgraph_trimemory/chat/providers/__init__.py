"""What each provider's content blocks and rules demand of a prompt."""
