from .checks.check_verdict import CheckVerdict as CheckVerdict
from .checks.runner import evaluate_check as evaluate_check
from .claim_files.claim_set import ClaimSet as ClaimSet
from .claim_files.definitions import list_builtin_claim_files as list_builtin_claim_files
from .claim_files.schema import ClaimVerdictName as ClaimVerdictName
from .context.claim_context import ClaimContext as ClaimContext
from .context.quantity_resolver import QUANTITIES as QUANTITIES
from .interval import DECIMAL_CONTEXT as DECIMAL_CONTEXT
from .interval import DecimalInterval as DecimalInterval
from .loading import load_builtin_claims as load_builtin_claims
from .loading import load_claim_sets as load_claim_sets
from .loading import load_claims as load_claims
from .printed_number import parse_printed_number as parse_printed_number
from .quantities.orthant_probability import (
    compute_same_sign_probability as compute_same_sign_probability,
)
from .quantities.rates import EventCount as EventCount
from .quantities.tail_probabilities import DISTRIBUTION_FUNCTIONS as DISTRIBUTION_FUNCTIONS
from .quantities.tail_probabilities import TAIL_FUNCTIONS as TAIL_FUNCTIONS
from .quantities.tail_probabilities import compute_chisq_p_value as compute_chisq_p_value
from .quantities.tail_probabilities import compute_f_p_value as compute_f_p_value
from .quantities.tail_probabilities import compute_t_p_value as compute_t_p_value
from .verdicts import ClaimVerdict as ClaimVerdict
from .verdicts import evaluate_claims as evaluate_claims
