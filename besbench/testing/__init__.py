"""For a plugin's tests."""

from besbench.testing.contract import check_benchmark
from besbench.testing.scripted import ScriptedModel

__all__ = ["ScriptedModel", "check_benchmark"]
