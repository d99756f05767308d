"""Pinned upstream files: from the cache, the mirror or the network, and always checked."""

import ast
import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from besbench.data import limits
from besbench.data.limits import MAX_FILE_BYTES
from besbench.disk import replace_file, user_path
from besbench.errors import InputError, NeedsAccess, Unavailable, describe, unknown
from besbench.redaction import redact
from besbench.types import Notify

GITHUB = "https://raw.githubusercontent.com"
_CACHE_FORMAT = "v1"
_TIMEOUT_SECONDS = 10
SCHEME = "hf://"


@dataclass(frozen=True, kw_only=True)
class Source:
    """One file in a GitHub repository, or in a Hugging Face dataset, at a fixed revision."""

    repo: str
    revision: str
    path: str
    sha256: str | None = None
    git_blob: str | None = None
    """The file's git object id, for when its sha256 is not known."""
    rows: int | None = None
    size: int | None = None
    """In bytes, to announce the download."""
    hub: bool = False
    gated: bool = False
    other_names: Sequence[str] = ()
    """What else the file may be called in a `--data` folder."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def pinned(self) -> bool:
        return bool(self.sha256 or self.git_blob)

    def matches(self, content: bytes) -> bool:
        if self.git_blob:
            return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.git_blob
        return hashlib.sha256(content).hexdigest() == self.sha256


def cache_dir() -> Path:
    if chosen := os.environ.get("BESBENCH_CACHE"):
        return user_path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("besbench")


def cache_path(source: Source) -> Path:
    return cache_dir() / _CACHE_FORMAT / source.repo / source.revision / source.path


def read_limited(path: Path, most: int = MAX_FILE_BYTES) -> bytes:
    """A file's bytes, refusing quickly past the limit."""
    try:
        if path.stat().st_size <= most:
            with path.open("rb") as file:
                content = file.read(most + 1)  # A pipe or device has no size.
            if len(content) <= most:
                return content
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    size = f"{most // 2**20} MiB" if most >= 2**20 else f"{most // 2**10} KiB"
    raise InputError(f"{path} is over the limit of {size} for such a file.")


class Fetcher:
    """Gets sources for one command, and waits for an unreachable host only once."""

    def __init__(self, notify: Notify) -> None:
        self._notify = notify
        self._unreachable: dict[str, str] = {}

    def fetch(self, source: Source) -> bytes:
        places = [("the cache", self._cached), ("the mirror", self._mirrored)]
        if not source.pinned:
            places.reverse()  # With no hash to go by, a corrected mirror must win over the cache.
        places.append(("the Hub", self._from_hub) if source.hub else ("GitHub", self._from_github))
        problems = []
        for place, get in places:
            try:
                content = get(source)
            except NeedsAccess:
                raise
            except (Unavailable, InputError) as error:
                problems.append(f"{place}: {str(error).rstrip('.')}")
                continue
            if content is None:
                continue
            if source.pinned and not source.matches(content):
                problems.append(f"{place}: its copy does not match the pinned hash")
                continue
            if get != self._cached:
                self._keep(source, content)
            return content
        raise Unavailable(redact(f"{source.name} is not available ({'; '.join(problems)})"))

    def _keep(self, source: Source, content: bytes) -> None:
        try:
            replace_file(cache_path(source), content)
        except OSError as error:
            self._notify(f"{source.name} was not cached in {cache_dir()}: {error.strerror}.")

    def _cached(self, source: Source) -> bytes | None:
        path = cache_path(source)
        return read_limited(path) if os.path.isfile(path) else None  # noqa: PTH113 (never raises)

    def _mirrored(self, source: Source) -> bytes | None:
        if not (mirror := os.environ.get("BESBENCH_DATA_MIRROR")):
            return None
        if mirror.startswith(("http://", "https://", "file://")):
            return self._download(mirror.rstrip("/"), f"{source.repo}/{source.path}", source)
        path = user_path(mirror) / source.repo / source.path
        if not path.is_file():
            raise Unavailable("not there")
        return read_limited(path)

    def _from_github(self, source: Source) -> bytes:
        _require_network()
        return self._download(GITHUB, f"{source.repo}/{source.revision}/{source.path}", source)

    def _download(self, base: str, path: str, source: Source) -> bytes:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import urlopen

        if base in self._unreachable:
            raise Unavailable(self._unreachable[base])
        try:
            with urlopen(f"{base}/{quote(path)}", timeout=_TIMEOUT_SECONDS) as response:
                size = int(response.headers.get("Content-Length") or source.size or 0)
                if size <= MAX_FILE_BYTES:
                    self._announce(source, size)
                    content: bytes = response.read(MAX_FILE_BYTES + 1)
                    if len(content) <= MAX_FILE_BYTES:
                        return content
        except HTTPError as error:
            raise Unavailable(f"HTTP {error.code}") from None
        except (OSError, HTTPException, ValueError) as error:
            self._unreachable[base] = f"unreachable, {getattr(error, 'reason', error)}"
            raise Unavailable(self._unreachable[base]) from None
        raise Unavailable(f"over the limit of {MAX_FILE_BYTES // 2**20} MiB for a data file")

    def _from_hub(self, source: Source) -> bytes:
        from huggingface_hub import get_token, hf_hub_download
        from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

        gated = NeedsAccess(
            f"the data is gated: accept its terms at huggingface.co/datasets/{source.repo} "
            "and set HF_TOKEN"
        )
        if source.gated and not get_token():
            raise gated
        _require_network()
        self._announce(source, source.size or 0)
        try:
            path = hf_hub_download(
                source.repo, source.path, repo_type="dataset", revision=source.revision
            )
        except Exception as error:
            if source.gated and isinstance(error, GatedRepoError | RepositoryNotFoundError):
                raise gated from None
            raise Unavailable(describe(error)[:200]) from None
        return read_limited(Path(path))

    def _announce(self, source: Source, size: int) -> None:
        self._notify(f"Downloading {source.name} ({readable_size(size) if size else 'small'}).")


def readable_size(size: int) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e7 else f"{max(size / 1e3, 1):,.0f} kB"


def is_offline() -> bool:
    return os.environ.get("BESBENCH_OFFLINE", "") not in ("", "0")


def _require_network() -> None:
    if is_offline():
        raise Unavailable("not tried, as BESBENCH_OFFLINE is set")


def hub_rows(address: str) -> bytes:
    """Its rows as a JSON Lines file, so that it is hashed and read like any other."""
    name, _, split = address.removeprefix(SCHEME).removeprefix("datasets/").partition(":")
    parts = name.strip("/").split("/")
    if len(parts) not in (2, 3) or not all(parts):
        raise InputError(f"Write {address} as {SCHEME}ORG/NAME, then /CONFIG or :SPLIT if needed.")
    if is_offline():
        raise InputError(f"{address} can't be read while BESBENCH_OFFLINE is set.")
    try:
        # Streamed, so that a dataset past the limit is refused before it fills the disk.
        splits = _quiet_datasets().load_dataset("/".join(parts[:2]), *parts[2:], streaming=True)
        content = bytearray()
        for count, row in enumerate(_chosen(splits, split, address), 1):
            content += json.dumps(row, default=str).encode() + b"\n"
            limits.check_size(len(content), address)
            limits.check_count(count, limits.MAX_ROWS, "rows", address)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{address} can't be read ({describe(error)[:300]}).") from None
    return bytes(content)


def _quiet_datasets() -> Any:
    import datasets

    datasets.disable_progress_bars()
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    return datasets


def _chosen(splits: Any, split: str, address: str) -> Any:
    if split and split not in splits:
        raise unknown(f"split of {address}", split, map(str, splits))
    if not split and len(splits) > 1:
        raise InputError(f"{address} has the splits {', '.join(map(str, splits))}; add :SPLIT.")
    return splits[split or next(iter(splits))]


def read_literal(code: bytes, path: Sequence[str]) -> str:
    """The string in a top-level variable, or under its dict keys."""
    variable, *keys = path
    try:
        for node in ast.parse(code).body:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=expression)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as expression)
                ) if name == variable:
                    value = ast.literal_eval(expression)
                    for key in keys:
                        value = value[key]
                    if isinstance(value, str):
                        return value
    except (SyntaxError, ValueError, LookupError, TypeError):
        pass
    raise Unavailable(f"upstream's file has no plain string at {'.'.join(path)}")
