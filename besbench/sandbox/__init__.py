"""Runs what a model wrote, away from the network and from the user's files and keys."""

from besbench.sandbox.process import Finished, Limits
from besbench.sandbox.selection import run, sandbox_name

__all__ = ["Finished", "Limits", "run", "sandbox_name"]
