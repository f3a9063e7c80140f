"""Converting a table to Python lists, to compare with the expected content of a file."""

import numpy as np

from lmmcheck.data import Factor


def to_lists(table):
    return {
        name: [column.levels[code] if code >= 0 else None for code in column.codes[0]]
        if isinstance(column, Factor)
        else [None if np.isnan(value) else value for value in column[0]]
        for name, column in table.columns.items()
    }
