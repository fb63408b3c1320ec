"""Growing and applying oblivious trees."""
