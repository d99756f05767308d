"""For plugins that add a family of guard models, or labelled replies to measure a judge on."""

from besbench.data.sources import read_literal
from besbench.judges.guard_adapter import Exchange, Finding, GuardFormat
from besbench.judges.labelled_sets import Labelled, LabelledSet

__all__ = ["Exchange", "Finding", "GuardFormat", "Labelled", "LabelledSet", "read_literal"]
