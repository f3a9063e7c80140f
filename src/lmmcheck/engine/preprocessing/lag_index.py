"""Which row comes before each row of a group, in time."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.preprocessing.elimination_plan import Plan
from lmmcheck.engine.preprocessing.scaling import ScaledRows


@dataclass(frozen=True)
class Succession:
    """Arrays are (batch, rows). The times of an unstructured residual are its strata."""

    before: IntArray  # the last row that is present before this one, or -1
    gaps: FloatArray  # the time since then, or NaN

    @classmethod
    def of(cls, plan: Plan, rows: ScaledRows) -> "Succession":
        if rows.time is not None:
            return cls._at_times(plan, rows.time, rows.present)
        # Only duplicates matter here, and if the layout has none then no replicate has.
        layout = cls._at_times(plan, plan.strata[None], np.ones_like(rows.present[:1]))
        return (
            cls._at_times(plan, plan.strata[None], rows.present) if layout.repeats.any() else layout
        )

    @property
    def repeats(self) -> BoolArray:
        """(batch,): whether two rows of some group share a time."""
        return np.asarray((self.gaps == 0).any(axis=1))

    @classmethod
    def _at_times(cls, plan: Plan, time: np.ndarray, present: BoolArray) -> "Succession":
        order = np.lexsort([time, np.broadcast_to(plan.blocks, time.shape)])
        blocks, places = np.sort(plan.blocks), np.arange(time.shape[1])
        present = np.take_along_axis(present, order, axis=1)
        latest = np.maximum.accumulate(np.where(present, places, -1), axis=1)
        earlier = np.roll(latest, 1, axis=1)
        follows = present & (earlier >= np.searchsorted(blocks, blocks)) & (places > 0)
        sorted_before = np.where(follows, np.take_along_axis(order, earlier, axis=1), -1)
        before = np.take_along_axis(sorted_before, np.argsort(order, axis=1), axis=1)
        gaps = time - np.take_along_axis(time, before, axis=1)
        return cls(before, np.where(before >= 0, gaps, np.nan))
