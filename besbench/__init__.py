"""besbench's public API, with `agent`, `exchange`, `guards`, `sandbox` and `testing`."""

import lazy_loader

from besbench.version import VERSION

__version__ = VERSION
# The names are in __init__.pyi. Each is imported on first use, so `besbench --help` pays for none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
