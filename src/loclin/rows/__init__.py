"""The records that hold rows, from raw to encoded."""
