"""From parsed cells to features."""
