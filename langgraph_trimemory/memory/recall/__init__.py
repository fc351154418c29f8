"""Finding what was said: an index that is kept in step with the log, and the one search that runs on it."""
