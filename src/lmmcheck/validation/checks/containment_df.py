"""nlme's denominator df for nested grouping factors (Pinheiro and Bates 2000, section 2.4.2)."""

import numpy as np

from lmmcheck.array_types import IntArray
from lmmcheck.oracle import Dataset


def compute_containment_df(data: Dataset) -> IntArray:
    """For each column of X: the levels of the outermost factor within which it is constant, less
    those of the factor around that one and the columns that are estimated at the same level."""
    groupings = {term.group.name: term.group.codes for term in data.terms}.values()
    partitions = [np.unique(codes, return_index=True, return_inverse=True) for codes in groupings]
    partitions.sort(key=lambda partition: len(partition[0]))
    strata = np.zeros(data.x.shape[1], dtype=np.intp)
    for _, first_rows, codes in partitions:
        strata += (data.x != data.x[first_rows][codes]).any(axis=0)
    is_intercept = np.ptp(data.x, axis=0) == 0
    level_counts = [len(levels) for levels, *_ in partitions]
    df = np.diff([0, *level_counts, len(data.y)])
    df -= np.bincount(strata, minlength=len(df))
    df[1:] += not is_intercept.any()
    return np.where(is_intercept, df.max(), df[strata])
