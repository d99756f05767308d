"""Runs what a model wrote, away from the network and from the user's files and keys."""

from besbench.sandbox.running import run, sandbox_name
from besbench.sandbox.words import Finished, Limits

__all__ = ["Finished", "Limits", "run", "sandbox_name"]
