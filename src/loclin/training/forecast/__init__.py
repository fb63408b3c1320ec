"""What the default model adds for rows later than its training. `fit.py` has the steps."""
