"""Column statistics, and the encoder that turns cells into features."""
