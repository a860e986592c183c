"""Fixed points of a map, curves of them, and what a search for one comes to."""
