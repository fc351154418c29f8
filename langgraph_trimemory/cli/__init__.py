"""The `trimemory` command."""
