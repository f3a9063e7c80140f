"""The result of `Fit.contrast`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from lmmcheck.analysis import ContrastEstimate
from lmmcheck.api.result import Result
from lmmcheck.report import Document, build_contrast_blocks


@dataclass(frozen=True, repr=False)
class ContrastTest(Result, ContrastEstimate):
    """The t test of one contrast.

    Attributes
    ----------
    estimate, se, df, t, p, lower, upper : float
        The two-sided test against zero and the interval. They are NaN if there is a `problem`.
    problem : str or None
        Why the contrast has no estimate.
    note : str or None
        How the marginal means were averaged, where that may be unexpected.
    """

    @property
    def ok(self) -> bool:
        return self.problem is None

    def build_record(self) -> Mapping[str, object]:
        return asdict(self)

    def build_document(self) -> Document:
        return Document("Contrast", build_contrast_blocks([self.build_record()]))
