"""The result of `lmmcheck.compare`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from lmmcheck.analysis import NestedComparison
from lmmcheck.api.result import Result
from lmmcheck.report import Document, build_comparison_blocks


@dataclass(frozen=True, repr=False)
class ModelComparison(Result, NestedComparison):
    """The likelihood-ratio test of two nested fits. Its attributes are its JSON fields."""

    @property
    def ok(self) -> bool:
        return self.problem is None

    def build_record(self) -> Mapping[str, object]:
        return asdict(self)

    def build_document(self) -> Document:
        return Document("Likelihood-ratio test", build_comparison_blocks(self.build_record()))
