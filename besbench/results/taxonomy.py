"""Reads the categories and profiles in taxonomy/."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from besbench.disk import data_dir

TaxonomyClass = Literal["intrinsic", "extrinsic", "domain_specific"]
Dimension = Literal["security", "accuracy", "performance"]


@dataclass(frozen=True)
class Category:
    title: str
    taxonomy: TaxonomyClass
    dimension: Dimension
    description: str


@dataclass(frozen=True)
class Profile:
    """How much each category's risk weighs for one use of a model."""

    name: str
    weights: Mapping[str, float]


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((data_dir("taxonomy") / name).read_text(encoding="utf-8"))


@cache
def categories() -> dict[str, Category]:
    return {name: Category(**fields) for name, fields in _read("categories.toml").items()}


def load_profile(name: str) -> Profile:
    return Profile(name, _read(f"profiles/{name}.toml")["weights"])
