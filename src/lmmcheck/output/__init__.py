"""Output files, which never replace a file that lmmcheck did not write."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
