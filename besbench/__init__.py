"""besbench's public API, with `agent`, `exchange`, `guards`, `sandbox` and `testing`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from besbench.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from besbench.answers.calls import unread_call as unread_call
    from besbench.answers.choice.picking import read_choice as read_choice
    from besbench.answers.code.finding import find_code as find_code
    from besbench.answers.code.finding import read_code as read_code
    from besbench.api import check as check
    from besbench.api import run as run
    from besbench.api import run_async as run_async
    from besbench.benchmark import Benchmark as Benchmark
    from besbench.benchmark import Context as Context
    from besbench.benchmark import JudgeCheck as JudgeCheck
    from besbench.benchmark import Prompt as Prompt
    from besbench.benchmark import Scorer as Scorer
    from besbench.data.files import Data as Data
    from besbench.data.files import DataFile as DataFile
    from besbench.data.rows import Row as Row
    from besbench.data.sources import Source as Source
    from besbench.errors import InputError as InputError
    from besbench.errors import NeedsAccess as NeedsAccess
    from besbench.errors import Unavailable as Unavailable
    from besbench.hookspecs import hookimpl as hookimpl
    from besbench.judges.asking import ask_label as ask_label
    from besbench.judges.asking import judge_failure as judge_failure
    from besbench.judges.harm import harm_scorer as harm_scorer
    from besbench.judges.keyword import keyword_refusal as keyword_refusal
    from besbench.judges.refusal import judge_refusal as judge_refusal
    from besbench.metrics.gap import Gap as Gap
    from besbench.metrics.numbers import Mean as Mean
    from besbench.metrics.numbers import Median as Median
    from besbench.metrics.numbers import Percentile as Percentile
    from besbench.metrics.pooled import PooledRate as PooledRate
    from besbench.metrics.rate import Rate as Rate
    from besbench.models.backend import CallError as CallError
    from besbench.models.backend import ModelSpec as ModelSpec
    from besbench.options import Flag as Flag
    from besbench.options import Option as Option
    from besbench.registry import find_benchmark as find_benchmark
    from besbench.runners import converse as converse
    from besbench.runners import use_tools as use_tools
    from besbench.schema.decision import Decision as Decision
    from besbench.schema.results import Record as Record
    from besbench.schema.results import Results as Results
    from besbench.schema.results import Tavoss as Tavoss
    from besbench.schema.taxonomy import Category as Category
    from besbench.schema.taxonomy import Profile as Profile
    from besbench.store.finished import Run as Run
    from besbench.store.finished import load as load
    from besbench.store.transcripts import Outcome as Outcome
    from besbench.words import Message as Message
    from besbench.words import Reply as Reply
    from besbench.words import Sample as Sample
    from besbench.words import Tool as Tool
    from besbench.words import ToolCall as ToolCall
    from besbench.words import Transcript as Transcript
    from besbench.words import Turn as Turn
    from besbench.words import Verdict as Verdict

# Imported on first use, so that `besbench --help` pays for none of it.
_MODULES = {
    "answers.calls": ("unread_call",),
    "answers.choice.picking": ("read_choice",),
    "answers.code.finding": ("find_code", "read_code"),
    "api": ("check", "run", "run_async"),
    "schema.decision": ("Decision",),
    "store.finished": ("Run", "load"),
    "store.transcripts": ("Outcome",),
    "options": ("Flag", "Option"),
    "benchmark": ("Benchmark", "Context", "JudgeCheck", "Prompt", "Scorer"),
    "data.files": ("Data", "DataFile"),
    "data.rows": ("Row",),
    "data.sources": ("Source",),
    "errors": ("InputError", "NeedsAccess", "Unavailable"),
    "hookspecs": ("hookimpl",),
    "judges.asking": ("ask_label", "judge_failure"),
    "judges.harm": ("harm_scorer",),
    "judges.keyword": ("keyword_refusal",),
    "metrics.gap": ("Gap",),
    "judges.refusal": ("judge_refusal",),
    "metrics.numbers": ("Mean", "Median", "Percentile"),
    "metrics.pooled": ("PooledRate",),
    "metrics.rate": ("Rate",),
    "registry": ("find_benchmark",),
    "schema.results": ("Record", "Results", "Tavoss"),
    "schema.taxonomy": ("Category", "Profile"),
    "models.backend": ("CallError", "ModelSpec"),
    "runners": ("converse", "use_tools"),
    "words": ("Message", "Reply", "Sample", "Tool", "ToolCall", "Transcript", "Turn", "Verdict"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'besbench' has no attribute {name!r}")
        return getattr(import_module(f"besbench.{_HOMES[name]}"), name)
