"""Every limit on the size of an input or a computation. docs/limits.md lists them for users."""

from lmmcheck.errors import InputError

# Data files
MAX_DATA_FILE_BYTES = 500_000_000  # also after decompression
MAX_ROW_COUNT = 5_000_000  # of a data file or a generated data set
MAX_CELL_COUNT = 50_000_000  # rows × the columns that are read or generated
MAX_FILE_COLUMN_COUNT = 100_000

# Study files, claim files and notes
MAX_TEXT_FILE_BYTES = 5_000_000
MAX_TOML_LENGTH = 300_000
MAX_TOML_DEPTH = 30

# Formulas, expressions and contrasts
MAX_EXPRESSION_LENGTH = 20_000
MAX_EXPRESSION_DEPTH = 250  # Tree traversals recurse, so this is well below the recursion limit.
MAX_TERM_COUNT = 1_000
MAX_RANDOM_TERM_COUNT = 200
MAX_TERM_PRODUCT_COUNT = 500_000  # Duplicate products add no term, but take time.
MAX_JOINT_CONTRAST_COUNT = 1_000
MAX_GRID_POINT_COUNT = 400_000  # combinations of levels that a contrast averages over

# Models
MAX_MODEL_COLUMN_COUNT = 5_000
MAX_MODEL_ENTRY_COUNT = 500_000_000  # 4 GB
MAX_COVARIANCE_PARAMETER_COUNT = 2_000
MAX_POLYNOMIAL_LEVEL_COUNT = 95  # the limit of R's contr.poly()
MAX_UNIT_ROW_COUNT = 2_000  # of a unit whose R and V are built in full
MAX_KENWARD_ROGER_SERIES_LENGTH = 1_000  # Time is cubic in the rows of a serially correlated group.
MAX_VISIT_LEVEL_COUNT = 1_000  # in an R call, which builds a (visits, visits) matrix

# Studies
MAX_SCENARIO_COUNT = 10_000
MAX_STUDY_PARAMETER_COUNT = 200
MAX_STUDY_ENTRY_COUNTS = {"design": 200, "derived": 200, "methods": 100, "contrasts": 1_000}
MAX_REPLICATE_COUNT = 100_000_000  # of one scenario
MAX_DRAWN_ROW_COUNT = 10**13  # rows × replicates, summed over the scenarios
MAX_ALPHA_COUNT = 100
MAX_RESULT_COUNT = 200_000  # scenarios × methods × contrasts × values of alpha
MAX_TRUE_EFFECT_COUNT = 500  # order of one covariance matrix in [truth]
MAX_TRUE_MAGNITUDE = 1e35  # Measures take fourth powers of products, which must not overflow.
MAX_JOB_COUNT = 1_024

# Exact theory, and the search for a sample size
MAX_EXACT_ENTRY_COUNT = 20_000_000  # of one source's part of the covariance factor
MAX_EXACT_OPERATION_COUNT = 1e11  # Σ (block size)³, which takes about 20 seconds
MAX_EXACT_COEFFICIENT_COUNT = 500
MAX_EXACT_SEARCH_ROW_COUNT = 1_000_000
MAX_SIMULATED_SEARCH_ROW_COUNT = 100_000

# Audits: a larger model is checked with the engine instead of the oracle.
MAX_ORACLE_ENTRY_COUNT = 5_000_000
MAX_ORACLE_SEARCH_ENTRY_COUNT = 150_000  # A multi-start search costs up to 1,000 evaluations.

# Claims
MAX_CLAIM_COUNT = 5_000
MAX_CLAIM_ENTRY_COUNTS = {"figures": 5_000, "studies": 200, "data": 200, "fits": 1_000}
MAX_USED_FILE_COUNT = 50
MAX_NOTES_LINE_COUNT = 100_000
MAX_CLAIM_REPLICATE_COUNT = 1_000_000
MAX_EXAMPLE_COUNT = 10_000
MAX_RANGE_COUNT = 50  # ranges and columns searched in one check
MAX_RANGE_STEP_COUNT = 10**9
MAX_SEARCHED_ROW_COUNT = 200  # of a data set whose size the search chooses
MAX_FIXED_DATA_ROW_COUNT = 1_000  # of supplied data that get a searched column
MAX_SEARCHED_VALUE_COUNT = 2_000_000  # Every case is stored, to select the smallest counterexample.
MAX_ROUNDED_USE_COUNT = 200  # Each split of a rounding interval evaluates the expression again.
MAX_DENSE_COVARIANCE_ROW_COUNT = 3_000  # of a study whose covariance matrix is built in full
MAX_ORTHANT_DIMENSION = 7  # Two more variables nest one more integral, so 8 would take minutes.

_BYTES_PER_FLOAT = 8
_ALWAYS_AVAILABLE_BYTES = 2**28


def check_size_limit(count: float, limit: int, description: str, hint: str) -> None:
    """Raise InputError if `count` exceeds `limit`. `description` is a plural noun phrase."""
    if count > limit:
        count_text = f"{count:,.0f}" if count < 10**15 else "over 1e15"
        raise InputError(
            f"There are {count_text} {description}, and the limit is {limit:,}. {hint}"
        )


def require_memory(float_count: float, reason: str) -> None:
    """Raise InputError unless `float_count` floats fit in memory. `reason` is cause and hint."""
    required_bytes = float_count * _BYTES_PER_FLOAT
    if required_bytes <= _ALWAYS_AVAILABLE_BYTES:
        return
    available_bytes = _get_available_bytes()
    if required_bytes > available_bytes:
        raise InputError(
            f"This model needs about {required_bytes / 1e9:,.1f} GB of memory and "
            f"{available_bytes / 1e9:,.1f} GB are free: {reason}"
        )


def _get_available_bytes() -> int:
    """Include the address-space limit (`ulimit -v`), which batch systems often set."""
    import psutil

    free_bytes = int(psutil.virtual_memory().available)
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            return min(free_bytes, int(limit - process.memory_info().vms))
    return free_bytes
