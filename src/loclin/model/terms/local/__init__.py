"""Local linear models around anchors as a term."""
