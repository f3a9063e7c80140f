"""Check linear mixed models with Hypothesis properties and Monte Carlo studies."""

import lazy_loader

__version__ = "0.3.0"

# Loaded on first use, so that `lmmcheck --help` and each worker import only what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
