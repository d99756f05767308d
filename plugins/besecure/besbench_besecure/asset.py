"""The model as Be-Secure knows it, and the lab that assessed it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from besbench import InputError, Option
from besbench.exchange import ExportRequest, without_address

UNKNOWN = "unknown"
OPTIONS = (
    Option("name", "", "The model's name in Be-Secure."),
    Option("version", "", "Its version, such as 7b."),
    Option("url", "", "Its model card."),
    Option("environment", "none", "The BeSman environment."),
    Option("playbook", "none", "The playbook's file name."),
    Option("lab", UNKNOWN, "Who ran the assessment."),
    Option("lab_type", "Organization", "", choices=["Organization", "Individual"]),
    Option("datastore_url", "", "Where the datastore is published."),
    Option("seconds", -1, "How long the run took."),
)


class Asset(NamedTuple):
    model: str
    name: str
    version: str
    url: str

    @property
    def label(self) -> str:
        """What BeSLighthouse lists the model as, and so the name of its folder and files."""
        label = f"{self.name}:{self.version}" if self.version else self.name
        if not re.fullmatch(r"\w[\w.:+@= -]*", label):
            raise InputError(f"'{label}' can't name a file; give another with -o name=NAME.")
        return label


def published(options: Mapping[str, str], relative: str) -> str:
    """A datastore file's address. One that git clones from may hold a token, which stays out."""
    base = re.sub(r"(?<=://)[^/]*@", "", options["datastore_url"]).rstrip("/").removesuffix(".git")
    return f"{base}/{relative}" if base else relative


def assets(request: ExportRequest, options: Mapping[str, str]) -> list[Asset]:
    named = options["name"] or options["version"] or options["url"]
    found = []
    for model in [request.only_model()] if named else request.models:
        parts = without_address(model).rstrip("/").split("/")
        name, _, version = (options["name"] or parts[-1]).partition(":")
        on_hub = parts[0] in ("hf", "huggingface") and len(parts) == 3 and parts[1].strip(".~")
        url = f"https://huggingface.co/{parts[1]}/{parts[2]}" if on_hub else UNKNOWN
        found.append(Asset(model, name, options["version"] or version, options["url"] or url))
    return found
