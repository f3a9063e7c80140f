"""The textbook: dense matrices and one data set. It shares no numerical code with the engine."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
