"""What the manuals of programs settle, where numbers alone cannot tell a variant from an error."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class ProgramConventions:
    """The defaults describe a program of which nothing is known."""

    # It may bound only the diagonal of G, or nothing.
    allows_indefinite_g: bool = True
    # Its parameters are variances and covariances wherever V is linear in those.
    has_linear_parameters: bool = False
    # The rows of its type III hypotheses are among those of `type3_variants`.
    has_known_contrast_rows: bool = False
    # Its SEs are those of (X'V⁻¹X)⁻¹, under ML too.
    has_model_based_se: bool = False


# What `validate` assumes: every G is a covariance matrix.
SEMIDEFINITE_PROGRAM = ProgramConventions(allows_indefinite_g=False)

_SAS = ProgramConventions(
    has_linear_parameters=True, has_known_contrast_rows=True, has_model_based_se=True
)
_LME4 = ProgramConventions(
    allows_indefinite_g=False,
    has_linear_parameters=True,
    has_known_contrast_rows=True,
    has_model_based_se=True,
)
_PROGRAMS = {
    "sas": _SAS,
    "spss": _SAS,
    "stata": ProgramConventions(
        allows_indefinite_g=False, has_linear_parameters=True, has_model_based_se=True
    ),
    "mmrm": ProgramConventions(allows_indefinite_g=False, has_model_based_se=True),
    **dict.fromkeys(["lme4", "lmer", "lmertest", "lmmcheck"], _LME4),
    **dict.fromkeys(["nlme", "glmmtmb", "statsmodels"], SEMIDEFINITE_PROGRAM),
}


def identify_program(software: str | None) -> ProgramConventions:
    """The first known program that `software` names, such as "SAS 9.4 PROC MIXED"."""
    words = re.findall(r"lme4|[a-z]+", (software or "").lower())
    return next((_PROGRAMS[word] for word in words if word in _PROGRAMS), ProgramConventions())
