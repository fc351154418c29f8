"""Reading the files that other products export. Nothing here writes."""
