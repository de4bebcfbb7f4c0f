"""Compare multiple kernel learning penalties fairly and fast.

__init__.pyi lists the public API. Its names load on first use, so that `--help` stays quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
