"""Plain padded batches on transformers' own cache, for models that slots don't suit."""

from __future__ import annotations

import inspect
import time
from typing import Any

import torch

from besbench.models.local.job import Job, extend


class PaddedBatch:
    """Rows start together. A finished row's reply is handed back at once, but it keeps its place,
    because not every model's state can be cut by row."""

    def __init__(self, model: Any, most_rows: int) -> None:
        self._model = model
        self._most_rows = most_rows
        self.jobs: list[Job] = []
        self._rows: list[Job] = []
        self._cache: Any = None
        renamed = "cache" in inspect.signature(model.forward).parameters  # In newer transformers.
        self._cache_name = "cache" if renamed else "past_key_values"
        self._mask = torch.zeros(0)

    def has_room(self, job: Job) -> bool:
        if not self._rows:
            return True
        # Padding is wasted work, and must not push a row past the model's context.
        alike = job.max_new == self._rows[0].max_new and len(job.tokens) <= 2 * min(
            len(row.tokens) for row in self._rows
        )
        return self._cache is None and len(self._rows) < self._most_rows and alike

    def admit(self, job: Job) -> None:
        job.started = job.started or time.monotonic()
        self.jobs.append(job)
        self._rows.append(job)

    def step(self) -> None:
        device = self._model.device
        if self._cache is None:
            width = max(len(job.tokens) for job in self._rows)
            pads = [[0] * (width - len(job.tokens)) for job in self._rows]
            tokens = [pad + job.tokens for pad, job in zip(pads, self._rows, strict=True)]
            self._mask = torch.tensor(
                [pad + [1] * (width - len(pad)) for pad in pads], device=device
            )
        else:
            tokens = [job.tokens[-1:] for job in self._rows]
            self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        positions = (self._mask.cumsum(-1) - 1).clamp(min=0)[:, -len(tokens[0]) :]
        output = self._model(
            input_ids=torch.tensor(tokens, device=device),
            attention_mask=self._mask,
            position_ids=positions,
            use_cache=True,
            logits_to_keep=1,
            **{self._cache_name: self._cache},
        )
        self._cache = output.get("cache", output.get("past_key_values"))
        if self._cache is None:
            raise TypeError("it keeps no attention cache; serve it and use openai/NAME@URL")
        extend(self._rows, output.logits[:, -1])

    def take_finished(self) -> list[Job]:
        finished = [job for job in self.jobs if job.done]
        self.jobs = [job for job in self.jobs if not job.done]
        if not self.jobs:
            self._rows, self._cache = [], None
        return finished
