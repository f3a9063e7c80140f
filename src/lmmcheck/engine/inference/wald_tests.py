"""t and F tests of the fixed effects.

They are computed from whitened contrasts a = root · l, for which var(l'β̂) = a'a.
"""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.inference import kenward_roger
from lmmcheck.engine.preprocessing.scaling import project_contrasts
from lmmcheck.engine.result import EngineFit
from lmmcheck.errors import InputError
from lmmcheck.model import DfMethod

# A row of a hypothesis is redundant if its whitened contrast is dependent to this tolerance.
_REDUNDANCY_TOLERANCE = 1e-12
_INTEGER_DF_TOLERANCE = 1e-11


@dataclass(frozen=True)
class TTests:
    """(batch, contrasts) arrays, NaN where the fit failed or the contrast is not estimable."""

    estimate: FloatArray
    se: FloatArray
    df: FloatArray
    estimable: BoolArray


@dataclass(frozen=True)
class FTests:
    """(batch,) arrays, NaN where the fit failed or a row of the hypothesis is not estimable."""

    statistic: FloatArray
    num_df: FloatArray
    den_df: FloatArray
    p: FloatArray


def _whiten_contrasts(
    fit: EngineFit, contrasts: FloatArray
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Estimates, whitened contrasts (batch, r, p) and estimability."""
    optimum, scaling = fit.optimum, fit.optimum.scaling
    rows, is_estimable = project_contrasts(
        contrasts, scaling.x_axes, scaling.x_lengths, scaling.aliased
    )
    coef = scaling.shift + scaling.scale[:, None] * optimum.coef
    return np.vecdot(rows, coef[:, None]), rows @ optimum.root.mT, is_estimable


def _uses_kenward_roger(fit: EngineFit, df: DfMethod) -> bool:
    if df == "kenward-roger" and fit.method != "REML":
        raise InputError("Kenward-Roger is defined for REML only. Use REML, or Satterthwaite's df.")
    return df == "kenward-roger"


def _compute_df(fit: EngineFit, directions: FloatArray, df: DfMethod) -> FloatArray:
    """For (batch, r, p) directions Φl with var(l'β̂) = 1. Satterthwaite's is 2 / var(var)."""
    if df in {"normal", "residual"}:
        fixed = np.inf if df == "normal" else (fit.n_obs - fit.rank)[:, None]
        return np.full(directions.shape[:2], fixed, dtype=float)
    optimum = fit.optimum
    slopes = np.einsum("bkrp,brp->brk", directions[:, None] @ optimum.sensitivity, directions)
    covariance = optimum.observed_covariance
    if df == "kenward-roger":
        covariance = kenward_roger.get_parameter_covariance(fit)
    value: FloatArray = 2 / np.vecdot(slopes @ covariance, slopes)
    # A balanced design has integer df, from which the rounding error is removed.
    rounded = np.round(value)
    return np.where(abs(value - rounded) < _INTEGER_DF_TOLERANCE * value, rounded, value)


@np.errstate(all="ignore")
def compute_t_tests(
    fit: EngineFit, contrasts: FloatArray, df: DfMethod = "satterthwaite"
) -> TTests:
    """Test each row of `contrasts`, which is (batch or 1, r, p)."""
    estimate, whitened, is_estimable = _whiten_contrasts(fit, contrasts)
    norms = np.sqrt(np.vecdot(whitened, whitened))
    directions = (whitened / norms[..., None]) @ fit.optimum.root
    if _uses_kenward_roger(fit, df):
        norms = np.sqrt(
            np.vecdot(whitened @ kenward_roger.compute_adjusted_covariance(fit), whitened)
        )
    se = fit.optimum.scaling.scale[:, None] * norms
    mask = np.where(is_estimable & fit.converged[:, None], 1, np.nan)
    degrees = _compute_df(fit, directions, df)
    return TTests(estimate * mask, se * mask, degrees * mask, is_estimable)


@np.errstate(all="ignore")
def compute_f_tests(
    fit: EngineFit, hypothesis: FloatArray, df: DfMethod = "satterthwaite"
) -> FTests:
    """Test that all rows of `hypothesis`, which is (batch or 1, r, p), are zero together."""
    from scipy import special

    estimate, whitened, is_estimable = _whiten_contrasts(fit, hypothesis)
    is_nonzero = np.asarray(hypothesis.any(axis=2))
    is_valid = fit.converged & (is_estimable | ~is_nonzero).all(axis=1) & is_nonzero.any(axis=1)
    whitened = np.where(is_valid[:, None, None], whitened, 0)

    # Rows of unit length make the rank and the statistic independent of the units of X.
    norms = np.sqrt(np.vecdot(whitened, whitened))
    norms[norms == 0] = 1
    u, singular_values, vt = np.linalg.svd(whitened / norms[..., None], full_matrices=False)
    is_retained = singular_values > _REDUNDANCY_TOLERANCE * singular_values[:, :1]
    rank = is_retained.sum(axis=1).astype(float)
    ratios = (estimate / norms / fit.optimum.scaling.scale[:, None])[:, None] @ u
    scores = np.where(is_retained, ratios[:, 0] / singular_values, 0)

    if _uses_kenward_roger(fit, df):
        statistic, den_df = kenward_roger.compute_scaled_f(
            fit, vt * is_retained[..., None], scores, rank
        )
    else:
        statistic = np.vecdot(scores, scores) / rank
        # Fai and Cornelius (1996) split the test along the eigenvectors of LΦL', as it is written.
        directions = np.linalg.svd(whitened, full_matrices=False)[2] @ fit.optimum.root
        den_df = _combine_df(_compute_df(fit, directions, df), is_retained)
    p = np.where(
        np.isinf(den_df),
        special.chdtrc(rank, rank * statistic),
        special.fdtrc(rank, den_df, statistic),
    )
    mask = np.where(is_valid, 1, np.nan)
    return FTests(statistic * mask, rank * mask, den_df * mask, p * mask)


def _combine_df(component_dfs: FloatArray, is_retained: BoolArray) -> FloatArray:
    """The df of the F whose mean is that of the mean of these squared t statistics."""
    min_df = component_dfs.min(axis=1, where=is_retained, initial=np.inf)
    max_df = component_dfs.max(axis=1, where=is_retained, initial=0)
    matched = 2 + is_retained.sum(axis=1) / (1 / (component_dfs - 2)).sum(axis=1, where=is_retained)
    # With 2 df or fewer the mean does not exist, and lmerTest's convention is 2.
    return np.select([max_df <= min_df * (1 + 1e-8), min_df <= 2], [min_df, 2], matched)
