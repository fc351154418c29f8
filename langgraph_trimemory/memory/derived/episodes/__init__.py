"""Episodes: one record for each finished task."""
