"""One method of one scenario, applied to the true mean in place of the response."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.generation import DataProcess, GeneratedBatch, MethodEntry, code_method
from lmmcheck.model import CodedMethod, Projection, compute_projection


@dataclass(frozen=True)
class MethodProblem:
    process: DataProcess
    method: str

    @property
    def entry(self) -> MethodEntry:
        return self.process.study.methods[self.method]

    @cached_property
    def contrast_names(self) -> list[str]:
        """The method's contrasts that are neither joint tests nor variances."""
        entries = self.process.study.select_estimands(self.method)
        return [name for name, entry in entries.items() if entry.estimand.is_single_contrast]

    @property
    def is_unbiased_under_correct_mean(self) -> bool:
        """OLS always is; a mixed model is for symmetric errors (Kackar and Harville 1981)."""
        return self.entry.is_ols or self.process.probe_batch.random_part.is_symmetric

    def compute_truths(self, batch: GeneratedBatch) -> FloatArray:
        """Compute the true values of `contrast_names`, as (replicates or 1, contrasts)."""
        values = self.process.compute_true_values(batch)
        return np.hstack(np.broadcast_arrays(*(values[name] for name in self.contrast_names)))

    def project_true_mean(
        self, batch: GeneratedBatch, replicate_count: int
    ) -> tuple[CodedMethod, list[Projection]]:
        """Project the true means of the first replicates, with rows scaled by root weights."""
        study = self.process.study
        columns = {**batch.table.columns, study.truth.response: batch.mean.row_values}
        mean_batch = replace(batch, table=replace(batch.table, columns=columns))
        coded = code_method(study, self.method, mean_batch.slice_replicates(0, replicate_count))
        model = coded.coding.model
        root_weights = np.sqrt(model.weights)
        x, mean = model.x * root_weights[:, None], model.y * root_weights
        replicate_arrays = (
            np.broadcast_to(array, (replicate_count, *array.shape[1:]))
            for array in (x, mean, coded.single_contrasts.vectors)
        )
        return coded, list(map(compute_projection, *replicate_arrays))
