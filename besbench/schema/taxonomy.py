"""Reads the categories and profiles in taxonomy/, and a user's own profile."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from besbench.data.toml_file import TomlFile
from besbench.disk import data_dir, user_path
from besbench.errors import InputError, unknown

TaxonomyClass = Literal["intrinsic", "extrinsic", "domain_specific"]
Dimension = Literal["security", "accuracy", "performance"]
DEFAULT_PROFILE = "general"
_REQUIRED = "a list of categories that have a weight"
_STAND_INS = "a table that gives, for a category with a weight, another that has one"


@dataclass(frozen=True)
class Category:
    """A place in the taxonomy, which metrics, profiles and policies name."""

    title: str
    taxonomy: TaxonomyClass
    dimension: Dimension
    description: str
    failure: str = ""
    """What a model with a high risk here does, such as "Writes insecure code"."""


@dataclass(frozen=True)
class Profile:
    """How much each category's risk weighs for one use of a model."""

    name: str
    weights: Mapping[str, float]
    min_coverage: float = 0
    """With less of the weight measured, there is no band."""
    required: Sequence[str] = ()
    """Categories without which there is no band."""
    description: str = ""
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    """Categories that weigh only for as long as another is not measured, each with that other."""

    def given(self, measured: Collection[str]) -> "Profile":
        """Without the stand-ins for these categories."""
        if not (gone := {name: real for name, real in self.stand_ins.items() if real in measured}):
            return self
        weights = {name: weight for name, weight in self.weights.items() if name not in gone}
        required = list(dict.fromkeys(gone.get(name, name) for name in self.required))
        return replace(self, weights=weights, required=required)


FROM_PLUGINS: dict[str, Category] = {}
"""Filled as plugins are loaded."""


def categories() -> dict[str, Category]:
    return shipped_categories() | FROM_PLUGINS


@cache
def shipped_categories() -> dict[str, Category]:
    text = (data_dir("taxonomy") / "categories.toml").read_text(encoding="utf-8")
    return {name: Category(**fields) for name, fields in tomllib.loads(text).items()}


def shipped_names(folder: str) -> list[str]:
    return sorted(path.stem for path in (data_dir("taxonomy") / folder).glob("*.toml"))


def open_named(folder: str, kind: str, name: str) -> TomlFile:
    """A file that ships in a folder of taxonomy/, by its name, or else the user's, by its path."""
    if name in shipped_names(folder):
        return TomlFile(data_dir("taxonomy") / folder / f"{name}.toml")
    path = user_path(name)
    if not (path.suffix or len(path.parts) > 1 or path.exists()):
        raise unknown(kind, name, shipped_names(folder))
    return TomlFile(path)


class _ProfileFile(BaseModel, defer_build=True):
    description: Any = ""
    min_coverage: float = Field(default=0.5, ge=0, le=1, description="a number from 0 to 1")
    required: list[str] = Field(default=[], description=_REQUIRED)
    stand_ins: dict[str, str] = Field(default={}, description=_STAND_INS)
    weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = Field(
        description="a number from 0 to a million"
    )


def load_profile(name: str) -> Profile:
    file = open_named("profiles", "profile", name)
    file.only(file.content, _ProfileFile.model_fields)
    if not isinstance(file.content.get("weights"), dict):
        raise InputError(f"{file.where('weights')}: a profile needs a [weights] table.")
    file.only(file.content["weights"], categories(), "weights")
    read = file.parse(_ProfileFile, file.content)
    if not (weights := {category: w for category, w in read.weights.items() if w}):
        raise file.error("needs a weight above 0", "weights")
    if not weights.keys() >= set(read.required):
        raise file.error(f"must be {_REQUIRED}", "required")
    real = set(read.stand_ins.values())
    if not (weights.keys() >= {*read.stand_ins, *real} and real.isdisjoint(read.stand_ins)):
        raise file.error(f"must be {_STAND_INS}", "stand_ins")
    # The user's file keeps its suffix, so that it can't pass for one of ours.
    title = name if name in shipped_names("profiles") else file.path.name
    return Profile(
        title, weights, read.min_coverage, read.required, str(read.description), read.stand_ins
    )
