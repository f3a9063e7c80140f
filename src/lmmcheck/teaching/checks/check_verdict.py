"""The verdict on one check, with the values that it computed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from lmmcheck.teaching.claim_files.schema import CheckRole
from lmmcheck.teaching.interval import DecimalInterval
from lmmcheck.teaching.quantities.rates import EventCount

CheckStatusName = Literal["holds", "false", "undecided"]


@dataclass(frozen=True)
class CheckVerdict:
    """The fields are serialised by name."""

    role: CheckRole
    place: str  # the location in the file
    expression: str
    study: str | None
    printed: str | None
    margin: float | None
    given: Mapping[str, float | str]
    when: str | None
    relation: str | None = None  # tested between the value and the printed number
    verdict: CheckStatusName = "undecided"
    value: Decimal | None = None  # to compare with a printed number
    possible: DecimalInterval | None = None  # its range under rounding or simulation error
    accepted: DecimalInterval | None = None  # a printed number must overlap this
    quantities: Mapping[str, list[Decimal]] = field(default_factory=dict)
    rates: Mapping[str, EventCount] = field(default_factory=dict)
    reason: str | None = None
    hint: str | None = None  # the likely cause of a false number
    remark: str | None = None  # which variant of a quantity was computed
    # The remaining fields describe a search.
    for_all: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    for_any_data: tuple[str, ...] = ()
    examples: int = 1
    passed_over: int = 0  # cases that do not satisfy `when`, or whose data cannot be fitted
    exhaustive: bool = False
    counterexample: Mapping[str, float | tuple[float, ...]] | None = None  # or undecided case

    @property
    def ok(self) -> bool:
        return self.verdict == ("false" if self.role == "without" else "holds")
