"""Arrays, data frames and single rows as sources."""
