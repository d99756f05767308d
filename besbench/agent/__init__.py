"""Experimental: lets a model work through a shell in the sandbox. Any release may change it."""

from besbench.agent.loop import Action, Agent, Budget, Ending, Output, Workspace

__all__ = ["Action", "Agent", "Budget", "Ending", "Output", "Workspace"]
