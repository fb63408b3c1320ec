"""The default model's solver, which learns the anchors too and tunes itself on held-out rows."""
