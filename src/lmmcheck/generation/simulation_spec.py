"""The part of a study that determines its data, its true values and its exact measures."""

from collections.abc import Mapping
from dataclasses import dataclass

from lmmcheck.generation.config.analyses import EstimandEntry, MethodEntry
from lmmcheck.generation.generating_model import GeneratingModel


@dataclass(frozen=True)
class SimulationSpec(GeneratingModel):
    """A generating model with its estimands, and the methods in whose terms they are defined."""

    methods: Mapping[str, MethodEntry]
    contrasts: Mapping[str, EstimandEntry]
    alphas: tuple[float, ...]

    def select_estimands(self, method: str) -> dict[str, EstimandEntry]:
        has_contrast = self.methods[method].has_contrast
        return {name: estimand for name, estimand in self.contrasts.items() if has_contrast(name)}

    def select_formula_methods(self, contrast: str) -> dict[str, MethodEntry]:
        """Select the methods that estimate `contrast` and are not functions."""
        return {
            name: entry
            for name, entry in self.methods.items()
            if entry.has_contrast(contrast) and not entry.function
        }
