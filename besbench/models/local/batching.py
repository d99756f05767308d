"""Continuous batching: rows join and leave at any step, and share what they have in common.

transformers' own cache is copied whole at every step, which on a CPU costs more than the model
does. So this attention function keeps keys and values itself, one slot to a row.
"""

import inspect
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from besbench.models.local.activity import CURRENT, Activity
from besbench.types import Tool

ATTENTION = "besbench_slots"
_GROWTH = 128
_PREFILL_CHUNK = 512
_CALL_OVERHEAD = 200  # One more attention call costs about as much as this many positions.


@dataclass(eq=False)
class Job:
    ticket: Any
    """Handed back with the reply."""
    tokens: list[int]
    """The prompt, then what has been generated."""
    max_new: int
    stops: Collection[int]
    temperature: float = 0
    top_p: float = 1
    rng: torch.Generator | None = None
    tools: Sequence[Tool] = ()
    timed: bool = False
    started: float = 0
    first_token_at: float = 0
    prompt_length: int = field(init=False)

    def __post_init__(self) -> None:
        self.prompt_length = len(self.tokens)

    @property
    def longest(self) -> int:
        return self.prompt_length + self.max_new

    @property
    def stopped(self) -> bool:
        return len(self.tokens) > self.prompt_length and self.tokens[-1] in self.stops

    @property
    def done(self) -> bool:
        return self.stopped or len(self.tokens) >= self.longest

    def sample(self, logits: torch.Tensor) -> int:
        """Draw from the job's own generator, so that its neighbours in a batch change nothing."""
        odds = (logits.float().cpu() / self.temperature).softmax(-1)
        if self.top_p < 1:
            ranked, tokens = odds.sort(descending=True)
            odds[tokens[1:][ranked.cumsum(-1)[:-1] >= self.top_p]] = 0
        # Drawn in the vocabulary's order, since rounding can swap near ties in the ranked one.
        return int(torch.multinomial(odds, 1, generator=self.rng))


def extend(jobs: list[Job], logits: torch.Tensor) -> None:
    """Give each unfinished job its next token, from its row of logits."""
    if logits.amax(-1).isnan().any():
        raise ArithmeticError("the model's output is not a number")
    activity = CURRENT.get(Activity())
    for job, row, best in zip(jobs, logits, logits.argmax(-1).tolist(), strict=True):
        if not job.done:
            job.tokens.append(job.sample(row) if job.temperature else best)
            job.first_token_at = job.first_token_at or time.monotonic()
            activity.tokens += 1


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
