"""The fits of one model to a batch of data sets, whichever program computed them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.model.covariance.named_parameters import RecordFields
from lmmcheck.model.estimates import Estimates, ReasonArray
from lmmcheck.model.model_matrices import DfMethod, Grouping, ModelMatrices, Variances


class FitOutcome(IntEnum):
    CONVERGED = 0
    # The program reports non-convergence, but an absorbed random term alone can cause that, by
    # making its Hessian singular.
    UNCONFIRMED = 1
    FAILED = 2
    UNSUPPORTED = 3


class FitBatch(ABC):
    """Every array has the replicate axis first, and NaN where a fit has no value.

    A contrast matrix is (replicates or 1, rows, coefficients), with a column for each of
    `model.names`. A `df_method` of None is Satterthwaite's if the program has it, and otherwise
    the normal distribution. Asking for what the program cannot give raises BackendError.
    """

    model: ModelMatrices
    is_singular: BoolArray
    loglik: FloatArray

    @property
    @abstractmethod
    def status(self) -> IntArray:
        """The `FitOutcome` of each replicate."""

    @property
    def is_converged(self) -> BoolArray:
        is_converged: BoolArray = self.status == FitOutcome.CONVERGED
        return is_converged

    @property
    @abstractmethod
    def failure_reason(self) -> ReasonArray:
        """Empty exactly where `is_converged`."""

    @property
    @abstractmethod
    def parameter_count(self) -> FloatArray:
        """The rank of X plus the number of covariance parameters."""

    @property
    @abstractmethod
    def parameters(self) -> Variances: ...

    @abstractmethod
    def estimate_contrast(
        self, contrasts: FloatArray, df_method: DfMethod | None, cluster: Grouping | None = None
    ) -> Estimates:
        """Return `estimate`, `se` and `df` as (replicates, rows), NaN if a row is not estimable.

        With `cluster` the SEs are CR2.
        """

    @abstractmethod
    def test_hypothesis(
        self, contrasts: FloatArray, df_method: DfMethod | None, cluster: Grouping | None = None
    ) -> Estimates:
        """Return the `p_value` of the Wald test that all rows of `contrasts` are zero."""

    @abstractmethod
    def estimate_variances(self) -> tuple[Estimates, FloatArray | None]:
        """Return the variances as (replicates, k), and their covariance if the program has it.

        The order is the diagonal of each G, and then the residual variances.
        """

    @abstractmethod
    def predict_random_effects(self) -> tuple[FloatArray, ...]:
        """Return the BLUPs of each random term, as (replicates, levels, effects)."""

    @abstractmethod
    def refit_model(self, model: ModelMatrices) -> "FitBatch":
        """Fit other model matrices by the same program and estimation method."""

    @abstractmethod
    def build_null_model(self, contrasts: FloatArray, offsets: FloatArray) -> ModelMatrices:
        """Return the model constrained to contrasts · β + offsets = 0, for `refit_model`."""

    # The remaining methods are for a batch of one.

    @abstractmethod
    def get_record(self) -> RecordFields:
        """Return the estimates as fields of a fit record. Raises InputError for a bad model."""

    @abstractmethod
    def test_coefficient(self, name: str, df_method: DfMethod, alpha: float) -> dict[str, float]:
        """Return those of estimate, se, df, t, p, lower and upper that the program would print."""

    @abstractmethod
    def list_neighbor_fits(self) -> Sequence["FitBatch"]:
        """Return this fit, and then fits at variances where another optimiser could have stopped.

        It is empty if the model has no variance ratio, or if the program is the one to be quoted.
        """
