"""The loss functions, their links, and blending under them."""
