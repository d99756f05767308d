"""The files that a loader reads, whether official, the user's own or starter items."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import Any

from besbench.data import limits
from besbench.data.json_rows import parse_json
from besbench.data.readers import read_table
from besbench.data.rows import Problems, Row, listed
from besbench.data.sources import SCHEME, Fetcher, Source, hub_rows, read_limited
from besbench.data.text import decode
from besbench.disk import user_path
from besbench.errors import InputError
from besbench.types import Notify


class DataFile:
    def __init__(self, name: str, content: bytes, source: Source | None = None) -> None:
        self.name = PurePosixPath(name.replace("\\", "/")).name
        self.sha256 = hashlib.sha256(content).hexdigest()
        self.source = source
        """The pinned file that this is, if it is one."""
        self.path: Path | None = None
        """Where it is, if it is the user's or the plugin's own."""
        self._shown = name
        self._content = content
        self._problems = Problems()

    @classmethod
    def read(cls, path: Path, sources: Sequence[Source] = ()) -> DataFile:
        content = read_limited(path)
        file = cls(str(path), content, next((s for s in sources if s.matches(content)), None))
        file.path = path
        return file

    def text(self) -> str:
        return decode(self._content, self._shown)

    def json(self) -> Any:
        limits.check_json(self._content, self._shown)
        return parse_json(self.text(), self._shown)

    def rows(self, *columns: str, id_prefix: str = "") -> Iterator[Row]:
        """Rows from a file of any known format. `columns` help to find the header."""
        count, values, name, problems = 0, 0, self._shown, self._problems
        names: set[str] = set()
        with problems.gathered():
            try:
                table, fields = read_table(self._content, name, columns)
                around = (
                    Row(fields, name, "outside its rows", "", None, problems) if fields else None
                )
                for seen, (place, cells) in enumerate(table, 1):
                    limits.check_count(seen, limits.MAX_ROWS, "rows", name)
                    if isinstance(cells, InputError):
                        problems.add(cells)
                    elif not cells:
                        problems.blank[place] = None
                    else:
                        count, values = count + 1, values + len(cells)
                        names.update(cells)
                        limits.check_count(len(names), limits.MAX_COLUMNS, "columns", name)
                        limits.check_count(values, limits.MAX_VALUES, "values", name)
                        yield Row(cells, name, place, f"{id_prefix}{count}", around, problems)
            except MemoryError:
                raise self.error("it is too large for the memory there is") from None
        if not count:
            raise self.error("it has no rows")
        if self.source and self.source.rows not in (None, count):
            raise self.error(f"it has {count} rows, where {self.source.rows} are expected")

    def gathering(self) -> AbstractContextManager[None]:
        """For a loader that lists the rows first: the file's problems wait for this block's end."""
        return self._problems.gathered()

    def blank_rows(self) -> str | None:
        """What to tell the user of the rows that were left out."""
        if not (places := self._problems.blank):
            return None
        rows = (
            "1 row has no prompt and is"
            if len(places) == 1
            else f"{len(places):,} rows have no prompt and are"
        )
        return f"{self._shown}: {rows} left out ({listed(places)})."

    def error(self, problem: str) -> InputError:
        return InputError(f"{self._shown}: {problem}.")


class Data:
    """What a loader is given."""

    def __init__(
        self,
        files: Sequence[DataFile],
        fetch: Callable[[Source], bytes],
        options: Mapping[str, Any],
        folders: Sequence[Path] = (),
    ) -> None:
        self.files = list(files)
        self.options = options
        """The values of the benchmark's options."""
        self.folders = list(folders)
        """The folders that the user gave with `--data`."""
        self.temperature: float | None = 0
        """The tested model's in this run; None if that is left to the provider."""
        self.caveat: str | None = None
        """Set by a loader: why this run's figures don't compare with published ones."""
        self.left_out = 0
        """Set by a loader that gives only some samples, so that results are marked as a subset."""
        self._fetch = fetch

    def rows(self, *columns: str) -> Iterator[Row]:
        """The rows of every file. Where there are several, ids start with the file's name."""
        for file in self.files:
            prefix = f"{Path(file.name).stem}:" if len(self.files) > 1 else ""
            yield from file.rows(*columns, id_prefix=prefix)

    def add(self, path: Path) -> DataFile:
        """Record the hash of a file of any size that is read in another way, as a database is."""
        added = DataFile(str(path), b"")
        try:
            with path.open("rb") as file:
                added.path, added.sha256 = path, hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{path} can't be read: {error.strerror}.") from None
        self.files.append(added)
        return added

    def fetch(self, source: Source) -> DataFile:
        """Add an official file, for when the user's own files are not enough."""
        self.files.append(DataFile(source.name, self._fetch(source), source))
        return self.files[-1]


def user_files(place: str, sources: Sequence[Source], other_names: Sequence[str]) -> list[DataFile]:
    """The file that `--data` names, or the files in its folder that have upstream's names."""
    if place.startswith(SCHEME):
        return [DataFile(f"{place}.jsonl", hub_rows(place))]
    if not (path := user_path(place)).is_dir():
        return [DataFile.read(path, sources)]
    choices = [[*_tails(source), *source.other_names] for source in sources]
    choices += [[name] for name in other_names]
    found = [next((path / n for n in names if (path / n).is_file()), None) for names in choices]
    if not any(found):
        names = ", ".join([*(source.name for source in sources), *other_names])
        raise InputError(f"{path} holds none of the expected files ({names}); name a file instead.")
    return [DataFile.read(file, sources) for file in found if file]


def _tails(source: Source) -> list[str]:
    """Where the file is, seen from each folder above it in a mirror or a checkout."""
    parts = f"{source.repo}/{source.path}".split("/")
    return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]


def fetching(notify: Notify) -> Callable[[Source], DataFile]:
    fetcher = Fetcher(notify)
    return lambda source: DataFile(source.name, fetcher.fetch(source), source)
