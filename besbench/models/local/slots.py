"""Continuous batching: rows join and leave at any step, and share what they have in common.

transformers' own cache is copied whole at every step, which on a CPU costs more than the model
does. So this attention function keeps keys and values itself, one slot to a row.
"""

from __future__ import annotations

import time
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from besbench.models.local.job import Job, extend

ATTENTION = "besbench_slots"
_GROWTH = 128
_PREFILL_CHUNK = 512
_CALL_OVERHEAD = 200  # One more attention call costs about as much as this many positions.


class Unsupported(Exception):
    """The model's attention is not the plain kind."""


class SlotBatch:
    def __init__(self, model: Any, most_rows: int, memory: int) -> None:
        self._model = model
        self._most_rows = most_rows
        self._memory = memory
        self.jobs: list[Job] = []
        """Job i is in slot i."""
        self._held: list[list[int]] = []
        """The tokens that each slot holds. A slot past the jobs is left from a finished one."""
        self._layers: dict[Any, torch.Tensor] = {}
        """For each attention module: keys and values, by slot, head and position."""
        self._rows, self._length = 0, 0
        self._slot = 0
        self._positions = torch.zeros(0)
        self._mask = torch.zeros(0)
        self._decoding = False
        self._common_span = 0
        self._long_rows: list[tuple[int, int]] = []
        """Rows longer than the common span attend on their own, so that they pad no others."""

    def logits_after(self, tokens: list[int]) -> torch.Tensor:
        """What an empty batch gives for a sequence, with its last token read from the slot."""
        self._reserve(1, len(tokens))
        self._decoding = False
        self._forward([tokens[:-1]], [list(range(len(tokens) - 1))])
        self._decoding = True
        return self._forward([tokens[-1:]], [[len(tokens) - 1]])[0]

    def has_room(self, job: Job) -> bool:
        longest = max(each.longest for each in [job, *self.jobs])
        return not self.jobs or len(self.jobs) < self._rows_that_fit(longest)

    def _rows_that_fit(self, length: int) -> int:
        token_bytes = sum(kv[:, 0, :, 0].nbytes for kv in self._layers.values())
        return min(self._most_rows, self._memory // max(token_bytes * (length + _GROWTH), 1))

    def admit(self, job: Job) -> None:
        """Read the prompt, less the longest opening that some slot already holds."""
        job.started = job.started or time.monotonic()
        self._slot = slot = len(self.jobs)
        self._reserve(slot + 1, len(job.tokens))
        shared = [_common_length(held, job.tokens[:-1]) for held in self._held]
        start = max(shared)
        if shared[slot] < start:
            self._copy(shared.index(start), slot, start)
        self._decoding = False
        for begin in range(start, len(job.tokens), _PREFILL_CHUNK):
            chunk = job.tokens[begin : begin + _PREFILL_CHUNK]
            logits = self._forward([chunk], [list(range(begin, begin + len(chunk)))])
        self._held[slot] = job.tokens.copy()
        self.jobs.append(job)
        extend([job], logits)

    def step(self) -> None:
        self._reserve(len(self.jobs), max(len(job.tokens) for job in self.jobs))
        self._decoding = True
        logits = self._forward(
            [job.tokens[-1:] for job in self.jobs], [[len(job.tokens) - 1] for job in self.jobs]
        )
        for held, job in zip(self._held, self.jobs, strict=False):
            held.append(job.tokens[-1])
        extend(self.jobs, logits)

    def take_finished(self) -> list[Job]:
        """Drop finished rows, and close each gap with the last row."""
        finished = [job for job in self.jobs if job.done]
        for slot in reversed(range(len(self.jobs))):
            if self.jobs[slot].done:
                last = self.jobs.pop()
                if slot < len(self.jobs):
                    self.jobs[slot], self._held[slot] = last, self._held[len(self.jobs)].copy()
                    self._copy(len(self.jobs), slot, len(self._held[slot]))
        return finished

    def _copy(self, source: int, target: int, length: int) -> None:
        for kv in self._layers.values():
            kv[:, target, :, :length] = kv[:, source, :, :length]

    def _reserve(self, rows: int, length: int) -> None:
        if rows <= self._rows and length <= self._length:
            return
        if length > self._length:
            length = (length // _GROWTH + 1) * _GROWTH
        elif rows > self._rows_that_fit(self._length):  # Room for a long row that has since left.
            length = max([length, *(len(job.tokens) for job in self.jobs)])
        else:
            length = self._length
        rows = max(rows, min(2 * rows, self._rows_that_fit(length)))
        kept_rows, kept_length = min(rows, self._rows), min(length, self._length)
        for module, old in self._layers.items():
            new = old.new_zeros(2, rows, old.shape[2], length, old.shape[4])
            new[:, :kept_rows, :, :kept_length] = old[:, :kept_rows, :, :kept_length]
            self._layers[module] = new
        self._held = [held[:length] for held in self._held[:rows]]
        self._held += [[] for _ in range(rows - kept_rows)]
        self._rows, self._length = rows, length

    def _forward(self, tokens: list[list[int]], positions: list[list[int]]) -> torch.Tensor:
        device = self._model.device
        lengths = [row[-1] + 1 for row in positions]
        self._common_span = _cheapest_span(lengths) if device.type == "cpu" else max(lengths)
        self._long_rows = [each for each in enumerate(lengths) if each[1] > self._common_span]
        self._positions = torch.tensor(positions, device=device)
        seen = torch.arange(max(lengths), device=device)
        hidden = seen > self._positions[:, None, :, None]
        self._mask = torch.zeros_like(hidden, dtype=self._model.dtype).masked_fill(
            hidden, -torch.inf
        )
        output = self._model(
            input_ids=torch.tensor(tokens, device=device),
            position_ids=self._positions,
            use_cache=False,
            logits_to_keep=1,
            slot_batch=self,
        )
        logits: torch.Tensor = output.logits[:, -1]
        return logits

    def attend(
        self, module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: Any
    ) -> torch.Tensor:
        rows, heads, count, width = query.shape
        if module not in self._layers:
            self._layers[module] = key.new_zeros(2, self._rows, key.shape[1], self._length, width)
        kv, seen = self._layers[module], self._mask.shape[-1]
        if self._decoding:
            slots, at = torch.arange(rows, device=key.device), self._positions[:, 0]
            kv[0, slots, :, at], kv[1, slots, :, at] = key[:, :, 0], value[:, :, 0]
            # Heads that share keys are treated as rows of one query, so that no key is repeated.
            grouped = query.reshape(rows, key.shape[1], -1, width)
            keys, values = kv[:, :rows, :, : self._common_span]
            mask = self._mask[..., : self._common_span]
            output = scaled_dot_product_attention(grouped, keys, values, mask, scale=scale)
            for row, length in self._long_rows:
                keys, values = kv[:, row : row + 1, :, :length]
                output[row] = scaled_dot_product_attention(
                    grouped[row : row + 1], keys, values, scale=scale
                )
            return output.reshape(rows, 1, heads, width)
        keys, values = kv[:, self._slot : self._slot + 1, :, :seen]
        keys[:, :, -count:], values[:, :, -count:] = key, value
        output = scaled_dot_product_attention(
            query, keys, values, self._mask, scale=scale, enable_gqa=True
        )
        return output.transpose(1, 2).contiguous()


def _attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    special = any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias"))
    if special or "slot_batch" not in options:
        raise Unsupported
    return options["slot_batch"].attend(module, query, key, value, options.get("scaling")), None


def _cheapest_span(lengths: list[int]) -> int:
    def cost(span: int) -> int:
        return span * len(lengths) + sum(n + _CALL_OVERHEAD for n in lengths if n > span)

    return min(lengths, key=cost)


def _common_length(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


AttentionInterface.register(ATTENTION, _attention)
