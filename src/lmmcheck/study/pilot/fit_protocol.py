"""The members of a fit that are needed to write a study from it."""

from collections.abc import Mapping
from typing import Protocol

from lmmcheck.backends import Estimation


class PilotContrast(Protocol):
    @property
    def ok(self) -> bool: ...
    @property
    def estimate(self) -> float: ...
    @property
    def se(self) -> float: ...
    @property
    def vector(self) -> Mapping[str, float]: ...


class PilotFit(Protocol):
    @property
    def estimation(self) -> Estimation: ...
    def contrast(self, text: str) -> PilotContrast: ...
