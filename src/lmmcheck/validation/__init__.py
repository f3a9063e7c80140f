"""Generated cases, properties, and the checks of a backend's fits against the oracle."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
