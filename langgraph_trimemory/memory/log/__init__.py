"""The session log: each thread's transcript, and its failed runs."""
