"""What a customer's message asks for, or answers."""
