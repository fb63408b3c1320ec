"""Learning the interactions of categories, and the effects of subjects."""
