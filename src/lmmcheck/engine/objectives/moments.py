"""What the likelihood and its derivatives need to know about V, for the columns W still in play."""

from dataclasses import dataclass

from lmmcheck.array_types import FloatArray


@dataclass(frozen=True)
class Moments:
    """With Vᵢ the derivative of V in coordinate i, of which k have been met so far.

    The terms W'V⁻¹VᵢV⁻¹VⱼV⁻¹W of the Hessian would be k² more matrices. They are only ever needed
    as a trace against one matrix Ω, so a backward pass sends Ω to where each part of them arose.
    """

    log_determinant: FloatArray  # (batch,): log |V|
    traces: FloatArray  # (batch, k): tr(V⁻¹Vᵢ)
    information: FloatArray  # (batch, k, k): tr(V⁻¹VᵢV⁻¹Vⱼ)
    products: FloatArray  # (1 + k, batch, units, c, c): W'V⁻¹W, then each W'V⁻¹VᵢV⁻¹W
