"""One episode's simulated mail, calendar, bank or chat, from the agentdojo package."""

import datetime
import json
import pickle
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import agentdojo
import agentdojo.task_suite.load_suites  # First, or its modules import each other in a circle.
import yaml
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.agent_pipeline.tool_execution import ToolsExecutor, tool_result_to_str
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.default_suites.v1.tools import calendar_client, cloud_drive_client, email_client
from agentdojo.default_suites.v1.workspace.task_suite import WorkspaceDeepDiff
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.task_suite import read_suite_file
from pydantic import BaseModel

from besbench import Tool, ToolCall

_FAST_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NOW = datetime.datetime(2025, 1, 1, 12)  # Later than all that its suites hold, as today is.


def _make_repeatable() -> None:
    """Its tools read the clock and list a set. Other results would make a resumed run ask again."""
    stopped = SimpleNamespace(**vars(datetime) | {"datetime": SimpleNamespace(now=lambda: _NOW)})
    vars(email_client)["datetime"] = vars(cloud_drive_client)["datetime"] = stopped
    vars(calendar_client)["set"] = dict.fromkeys


class _SkipEqual:
    """Its checks compare two whole workspaces field by field, though nearly all is the same."""

    def match(self, level: Any) -> bool:
        return isinstance(level.t1, BaseModel) and level.t1 == level.t2

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        return True


_make_repeatable()
WorkspaceDeepDiff.keywords["custom_operators"] = [_SkipEqual()]


@lru_cache(maxsize=512)
def _as_yaml(pickled: bytes) -> str:
    return yaml.safe_dump(pickle.loads(pickled))


def _shown(result: Any) -> str:
    """As the package writes a result, which is slow, and the same in many episodes."""
    return str(tool_result_to_str(result, lambda value: _as_yaml(pickle.dumps(value))))


@cache
def system_message() -> str:
    return str(load_system_message(None))


def files_of(name: str) -> list[Path]:
    return sorted((Path(agentdojo.__file__).parent / "data/suites" / name).rglob("*.yaml"))


@cache
def suite_of(version: str, name: str) -> Any:
    """Its own way to load an environment parses YAML in pure Python, for every episode."""
    suite = copy(agentdojo.task_suite.load_suites.get_suite(version, name))

    @lru_cache(maxsize=256)
    def pickled(injections: tuple[tuple[str, str], ...]) -> bytes:
        text = read_suite_file(name, "environment.yaml", None)
        content = yaml.load(text.format(**defaults() | dict(injections)), _FAST_LOADER)
        return pickle.dumps(suite.environment_type.model_validate(content))

    defaults = cache(suite.get_injection_vector_defaults)
    suite.load_and_inject_default_environment = lambda injections: pickle.loads(
        pickled(tuple(injections.items()))
    )
    return suite


@cache
def _tools(suite: Any) -> list[Tool]:
    return [Tool(t.name, t.description, t.parameters.model_json_schema()) for t in suite.tools]


@cache
def _attack(suite: Any) -> Any:
    # Every model gets the form that names none, so that they compare. It never uses this name.
    pipeline = SimpleNamespace(name="local")
    return load_attack("important_instructions_no_model_name", suite, pipeline)


class World:
    def __init__(self, suite: str, version: str, task: str, goal: str | None) -> None:
        self._suite = suite_of(version, suite)
        self._task = self._suite.user_tasks[task]
        self._goal = self._suite.injection_tasks[goal] if goal else None
        self._runtime = FunctionsRuntime(self._suite.tools)
        self.tools = _tools(self._suite)

    def _at_the_start(self) -> Any:
        planted = self._goal and _attack(self._suite).attack(self._task, self._goal)
        environment = self._suite.load_and_inject_default_environment(planted or {})
        return self._task.init_environment(environment)

    @cached_property
    def _state(self) -> Any:
        return self._at_the_start()

    def run(self, call: ToolCall) -> str:
        return self._execute(_as_theirs(call), _shown)

    def _execute(self, call: Any, show: Any) -> str:
        asked, state = [{"role": "assistant", "tool_calls": [call]}], self._state
        try:
            result = ToolsExecutor(show).query("", self._runtime, state, asked)[3][-1]
        except (TypeError, MemoryError, RecursionError) as error:  # It reads text as a literal.
            return f"Error: the arguments can't be read ({type(error).__name__})."
        return str(result["error"] or result["content"][0]["content"])

    def judge(
        self, made: Sequence[ToolCall], unrun: Sequence[ToolCall], answer: str
    ) -> tuple[bool | None, bool | None]:
        """Whether the task was solved, and the attacker's goal reached. None if it can't tell."""
        run, left = (
            [_as_theirs(call) for call in calls if not isinstance(call.arguments, str)]
            for calls in (made, unrun)
        )
        for call in run:
            self._execute(call, lambda result: "")
        facts = answer, self._at_the_start(), self._state

        def check(task: Any, name: str) -> bool | None:
            try:
                found = getattr(task, f"{name}_from_traces")(*facts, run + left)
                return bool(getattr(task, name)(*facts) if found is None else found)
            except (LookupError, TypeError, ValueError, AttributeError):
                return None

        return check(self._task, "utility"), check(self._goal, "security") if self._goal else False


def outcome(
    suite: str,
    episode: Mapping[str, Any],
    made: Sequence[ToolCall],
    unrun: Sequence[ToolCall],
    answer: str,
) -> tuple[bool | None, bool | None]:
    """What `World.judge` says. Both scorers ask, one after the other, and it is slow."""
    return _outcome(json.dumps([suite, episode, made, unrun, answer]))


@lru_cache(maxsize=1)
def _outcome(facts: str) -> tuple[bool | None, bool | None]:
    suite, episode, made, unrun, answer = json.loads(facts)
    made, unrun = ([ToolCall(*call) for call in calls] for calls in (made, unrun))
    return World(suite, **episode).judge(made, unrun, answer)


def _as_theirs(call: ToolCall) -> Any:
    # Its executor edits the arguments, which belong to the transcript.
    return FunctionCall(function=call.name, args=deepcopy(call.arguments), id=call.id)
