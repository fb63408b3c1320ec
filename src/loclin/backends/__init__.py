"""Map and ordered reduce, on threads or on a cluster."""
