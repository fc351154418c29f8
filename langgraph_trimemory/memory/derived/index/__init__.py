"""Each message's encoded chunks, and the search index over them."""
