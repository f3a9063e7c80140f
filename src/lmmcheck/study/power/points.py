"""A point of a power curve, and the axis of parameter values that it lies on."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy.special import ndtri


@dataclass(frozen=True)
class PowerPoint:
    value: float
    power: float
    replicates: int | None = None  # None if `power` is exact
    n_used: int | None = None  # the number of replicates with a usable test

    @property
    def probit(self) -> tuple[float, float]:
        """Φ⁻¹(power) and its SE. Adding half a replicate to each outcome keeps both finite."""
        replicate_count = self.replicates or 0
        proportion = (self.power * replicate_count + 0.5) / (replicate_count + 1)
        z = float(ndtri(proportion))
        return z, math.sqrt(
            proportion * (1 - proportion) / replicate_count * 2 * math.pi * math.exp(z * z)
        )


# Takes a value and a number of replicates. Returns None if the study is invalid at that value.
PowerFunction = Callable[[float, int], PowerPoint | None]


@dataclass(frozen=True)
class ParameterAxis:
    """The values from `low` to `high`.

    A position is the log of the distance from `origin`, unless the values reach the origin.
    """

    low: float
    high: float
    step: int | None = None  # if set, every value is a multiple of it
    origin: float = 0

    @property
    def is_log(self) -> bool:
        return not self.low <= self.origin <= self.high

    @property
    def direction(self) -> int:
        """The sign of the change in value as the position grows."""
        return -1 if self.high < self.origin else 1

    def to_position(self, value: float) -> float:
        if self.is_log:
            return math.log(abs(value - self.origin))
        return value / (self.high - self.low)

    def to_value(self, position: float, side: float = 0) -> float:
        """The value at `position`. A nonzero `side` rounds to a step in that direction."""
        if self.is_log:
            offset = self.direction * math.exp(min(position, 700))
        else:
            offset = position * (self.high - self.low) - self.origin
        return self.clip_value(self.origin + float(f"{offset:.12g}"), side * self.direction)

    def clip_value(self, value: float, side: float = 0) -> float:
        """The nearest value on the axis. A nonzero `side` rounds up or down to a step."""
        value = min(max(value, self.low), self.high)
        if not self.step:
            return value
        steps = round(value / self.step, 9)
        step_count = math.ceil(steps) if side > 0 else math.floor(steps) if side else round(steps)
        return step_count * self.step
