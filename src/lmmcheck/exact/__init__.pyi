from .measures import NOT_ESTIMABLE_NOTE as NOT_ESTIMABLE_NOTE
from .measures import ExactMeasures as ExactMeasures
from .measures import compute_exact_measures as compute_exact_measures
