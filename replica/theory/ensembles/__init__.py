"""The measures on the solutions, a file each: where a curve starts, what ends it, and what its rows hold."""
