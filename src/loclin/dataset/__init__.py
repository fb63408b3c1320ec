"""The training rows: read once, shuffled, and kept within the memory budget."""
