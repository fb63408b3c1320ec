"""The model file: writing it safely, and migrating older ones."""
