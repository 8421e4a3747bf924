"""What your torch module is given, and the built-in network as one. See docs/networks.md."""

from dagpool._schedulers.batch import Batch
from dagpool._schedulers.decima import DecimaNetwork
from dagpool._schedulers.module_policy import Samples

__all__ = ["Batch", "DecimaNetwork", "Samples"]
