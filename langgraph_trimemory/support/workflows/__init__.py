"""Cases, the steps that run them, and the built-in workflows."""
