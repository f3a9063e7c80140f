"""The exact measures of one scenario, computed on demand."""

from lmmcheck.exact import ExactMeasures, compute_exact_measures
from lmmcheck.generation import DataProcess


class ExactMeasureCache:
    """Exact theory runs once for each method, and again only if the slow `gls_se` is requested."""

    def __init__(self, process: DataProcess) -> None:
        self._process = process
        self._measures: dict[tuple[str, bool], ExactMeasures] = {}

    def get_value(self, method: str, contrast: str, measure: str, alpha: float) -> float | None:
        """Return None if `measure` has no exact value. Not every measure depends on `alpha`."""
        values = self._get_measures(method, measure).values
        return values.get((contrast, measure, None), values.get((contrast, measure, alpha)))

    def list_notes(self, method: str, contrast: str, measure: str) -> list[str]:
        """Return the reasons for which `contrast` lacks exact values."""
        notes = self._get_measures(method, measure).notes
        return [text for name, text in notes if name in (None, contrast)]

    def _get_measures(self, method: str, measure: str) -> ExactMeasures:
        with_gls = measure == "gls_se"
        if (method, with_gls) not in self._measures:
            measures = compute_exact_measures(self._process, method, with_gls=with_gls)
            self._measures[method, with_gls] = measures
        return self._measures[method, with_gls]
