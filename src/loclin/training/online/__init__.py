"""Learning row by row, from a cold start or on top of a trained model."""
