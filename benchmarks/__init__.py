"""Measurements of loclin beside its peers. Run each module with `python -m`."""
