from .backend_fits import validate_backend_name as validate_backend_name
from .likelihood_ratio import NestedComparison as NestedComparison
from .likelihood_ratio import compare_nested_fits as compare_nested_fits
from .pipeline import Estimator as Estimator
