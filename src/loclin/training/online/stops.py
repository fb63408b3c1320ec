"""The counts of rows at which a learner does all but its gradient steps.

They are 1, 2, 3, the powers of four, and then every PERIOD rows. Without the first three, the first
row would stay in the model as its centres.
"""

PERIOD = 4096


def last_stop(n_rows: int) -> int:
    if n_rows >= PERIOD:
        return n_rows - n_rows % PERIOD
    return n_rows if n_rows < 4 else 4 ** ((n_rows.bit_length() - 1) // 2)


def rows_to_stop(n_rows: int) -> int:
    if n_rows >= PERIOD:
        return PERIOD - n_rows % PERIOD
    return 1 if n_rows < 4 else 4 * last_stop(n_rows) - n_rows
