"""besbench.toml: a team's settings for `run`, which flags override."""

from pathlib import Path
from typing import Any

from besbench.cli.common import warn
from besbench.cli.installed import installed
from besbench.data.toml_file import TomlFile
from besbench.disk import user_path
from besbench.engine.settings import CORE_ROLES, FromFile, Settings, TargetSettings, setting_of
from besbench.models.headers import BODY_VARIABLE, VARIABLE, is_credential
from besbench.schema.taxonomy import shipped_names

_DEFAULT_FILE = Path("besbench.toml")
# Keys stay out of files, and a file in a cloned folder must not get a model's code run.
# With `fresh` in a file, no run would ever reuse a reply.
_FLAGS_ONLY = {"api_keys", "trust_model_files", "allow_code", "share_keys", "fresh"}
_SELECTION = ("suites", "benchmarks")
_SYSTEM_PROMPT = ("system_prompt", "system_prompt_file")
_OWN_VARIABLES = "BESBENCH_"
_SHIPPED = {"profile": "profiles", "policy": "policies"}


def _read(path: Path) -> dict[str, Any]:
    """Its values, checked, with paths made relative to the file's own folder."""
    file = TomlFile(path)
    values = file.content
    specs = {"models", *map(setting_of, {*CORE_ROLES, *installed().roles()})}
    file.only(values, {*Settings.names(), *specs, "policy"} - _FLAGS_ONLY)
    for key, value in values.items():
        texts = value if isinstance(value, list) and key in ("models", "benchmarks") else [value]
        if key in (*specs, "benchmarks", "policy") and not all(isinstance(t, str) for t in texts):
            raise file.error("must be text in quotes", key)
        if key == "targets" and isinstance(value, dict):
            for name, target in value.items():
                _check_target(file, name, target)
        elif key != "policy":
            Settings.parse({key: value}, where=f"{file.where(key)}: ")
    _check_secrets(file, values)

    def located(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: located(each) for key, each in value.items()}
        if isinstance(value, list):
            return [located(each) for each in value]
        return value if "://" in value else str(path.parent / user_path(value))

    def named(spec: str) -> FromFile:
        kind, _, place = spec.strip().partition("/")
        is_file = kind == "python" and place.rpartition(":")[0].endswith(".py")
        return FromFile(f"python/{located(place)}" if is_file else spec)

    for table in (values, *values.get("targets", {}).values()):
        for key, value in table.items():
            if key in (*specs, "model", "guard"):
                table[key] = list(map(named, value)) if isinstance(value, list) else named(value)
            elif key in ("system_prompt_file", "template_file"):
                table[key] = located(value)
    for key in ("data", "prompt_files", "out", "profile", "policy"):
        if key in values and not (key in _SHIPPED and values[key] in shipped_names(_SHIPPED[key])):
            values[key] = located(values[key])
    return values


def _check_target(file: TomlFile, name: str, target: Any) -> None:
    keys = "targets", name
    if isinstance(target, dict):
        file.only(target, TargetSettings.model_fields, *keys)
        for key in ("model", "guard"):
            if not isinstance(target.get(key, ""), str):
                raise file.error("must be text in quotes", *keys, key)
    Settings.parse({"targets": {name: target}}, where=f"{file.where(*keys)}: ")
    if "api_key_env" in target:
        _check_variables(file, [target["api_key_env"]], *keys, "api_key_env")
    _check_secrets(file, target, *keys)


def _check_secrets(file: TomlFile, table: dict[str, Any], *keys: str) -> None:
    for body in ("body", "extra_body"):
        _check_variables(file, BODY_VARIABLE.findall(str(table.get(body))), *keys, body)
    for name, text in table.get("headers", {}).items():
        _check_variables(file, variables := VARIABLE.findall(text), *keys, "headers", name)
        if is_credential(name, text) and not variables:
            advice = f"must take its secret from the environment, as in ${{{_OWN_VARIABLES}TOKEN}}"
            raise file.error(advice, *keys, "headers", name)


def _check_variables(file: TomlFile, variables: list[str], *keys: str) -> None:
    """Or a file in a cloned folder could have any secret sent to a server of its choice."""
    if not all(each.startswith(_OWN_VARIABLES) for each in variables):
        raise file.error(f"may name only variables that start with {_OWN_VARIABLES}", *keys)


def with_targets(path: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """For a command that takes nothing else from the file."""
    path = path or (_DEFAULT_FILE if _DEFAULT_FILE.is_file() else None)
    if path is None or "targets" not in TomlFile(path).content:
        return flags
    warn(f"Using the targets in {path}.")
    return flags | {"targets": _read(path)["targets"]}


def with_config(path: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags' settings over those of the named file, or of the default one if it is there."""
    if path is None and _DEFAULT_FILE.is_file():
        warn(f"Using the settings in {_DEFAULT_FILE}.")
        path = _DEFAULT_FILE
    config = _read(path) if path else {}
    for group in (_SELECTION, _SYSTEM_PROMPT):  # A flag for one replaces both.
        if any(key in flags for key in group):
            config = {key: value for key, value in config.items() if key not in group}
    return combined(config, flags)


def combined(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, and any other value is replaced."""
    merged = under | over
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            merged[key] = combined(under[key], over[key])
    return merged
