"""For plugins that export results to other formats, or import them."""

from collections.abc import Callable

Exporter = Callable[..., None]
Importer = Callable[..., object]
