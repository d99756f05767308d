"""For a plugin's tests."""

from besbench.testing.scripted import ScriptedModel

__all__ = ["ScriptedModel"]
