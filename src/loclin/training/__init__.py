"""From a source to a model, at once or row by row."""
