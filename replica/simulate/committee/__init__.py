"""Committee machines: K hidden units with ±1 weights, in a tree or fully connected."""
