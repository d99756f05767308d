"""`besbench export`: an exporter makes the files, and they are written whole or not at all."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from besbench.data.sources import read_limited
from besbench.disk import replacing
from besbench.errors import InputError
from besbench.exchange.request import Request, refuse_unread_options
from besbench.results.reuse import calls_text
from besbench.schema.names import find_models
from besbench.schema.results import Record
from besbench.store.finished import Run
from besbench.store.places import check_output
from besbench.store.set_aside import of_models
from besbench.store.sharing import for_sharing
from besbench.words import Notify


class File(NamedTuple):
    path: Path
    text: str
    merged: bool = False
    """Whether `text` keeps what the file holds now. If not, replacing it takes `--force`."""


class ExportRequest(Request):
    def __init__(
        self,
        name: str,
        run: Run,
        to: Path,
        options: Mapping[str, str],
        notify: Notify,
    ) -> None:
        super().__init__(name, options, notify)
        self.run = for_sharing(run)
        """With only the model that `--model` chose, if it is given, and nothing private."""
        self.to = to

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(each.model for each in self.run.results.evaluations))

    def records(self, model: str) -> list[Record]:
        """A model's figures for whole benchmarks, leaving out slices and what was not measured."""
        return [
            record
            for record in self.run.records
            if record.model == model and record.provenance and record.value is not None
            if not record.slice
        ]

    def calls(self, model: str) -> str | None:
        """How many of a model's calls were new and how many reused, with their dates."""
        return calls_text(self.run.results, model)

    def only_model(self) -> str:
        """For a file that describes one model."""
        if len(self.models) != 1:
            raise InputError(
                f"This file describes one model; choose it with --model: {', '.join(self.models)}."
            )
        return self.models[0]


Exporter = Callable[[ExportRequest], Iterable[File]]


def narrowed(run: Run, model: str) -> Run:
    """The run with one model, named by its spec or as the summary table names it."""
    results = run.results
    models = find_models([model], (each.model for each in results.evaluations))
    return replace(run, results=of_models(results, models))


def export(exporter: Exporter, request: ExportRequest, *, force: bool) -> list[Path]:
    try:
        files = list(exporter(request))
        refuse_unread_options(request)
        # Through any link, so that it is the linked file that changes.
        contents = {f.path.resolve(): f.text.encode(errors="backslashreplace") for f in files}
        if len(contents) < len(files):
            raise InputError("Two models would share a file; export one at a time with --model.")
        for file, (path, content) in zip(files, contents.items(), strict=True):
            _check_place(file, path, content, force)
        with ExitStack() as drafts:  # No file is replaced until every one has been written.
            for path, content in contents.items():
                draft = drafts.enter_context(replacing(path))
                draft.write(content)
                draft.flush()
                if path.exists():
                    shutil.copymode(path, draft.name)
    except OSError as error:
        raise InputError(f"{request.to} can't be written: {error.strerror}.") from None
    return [file.path for file in files]


def _check_place(file: File, path: Path, content: bytes, force: bool) -> None:
    check_output(file.path)
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{file.path} is not a file; --to needs a file's name for this format.")
    if not (file.merged or force or read_limited(path) in (b"", content)):
        raise InputError(f"{file.path} exists already; name another, or replace it with --force.")
