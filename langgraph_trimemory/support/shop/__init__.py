"""The business's orders and payments, as the agent reaches them."""
