"""From sources to encoded, shuffled blocks."""
