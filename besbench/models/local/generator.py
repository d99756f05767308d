"""Turns requests into jobs, and finished jobs into replies."""

import hashlib
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from besbench.errors import describe
from besbench.models.backend import CallError, Request
from besbench.models.local.batching import ATTENTION, Job, PaddedBatch, SlotBatch
from besbench.models.local.loading import load
from besbench.models.local.templates import encode, split_calls
from besbench.models.reasoning import is_marker
from besbench.models.replies import make_reply
from besbench.models.tools import cleaned
from besbench.types import Reply

_CPU_ROWS, _GPU_ROWS, _PADDED_ROWS = 48, 128, 16
_CPU_CACHE_BYTES = 4 * 2**30
_LONGEST_MARKER_TOKENS = 32


class Generator:
    def __init__(self, folder: Path, trusted: bool, notify: Callable[[str], object]) -> None:
        self._tokenizer, model = load(folder, trusted)
        self._model = model
        if not self._tokenizer.chat_template:
            notify(
                f"{folder.name} has no chat template, so each chat is flattened into one prompt."
            )

        config = model.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", None) or 2**31
        self._plain_span = _plain_span(config)
        ends = model.generation_config.eos_token_id
        self._stops = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}
        specials = zip(
            self._tokenizer.all_special_ids, self._tokenizer.all_special_tokens, strict=True
        )
        self._silent = {number for number, token in specials if not is_marker(token)}
        self._own_attention = model.config._attn_implementation
        self._padded = PaddedBatch(model, _PADDED_ROWS)
        self._slots = self._working_slots()
        self._waiting: list[Job] = []
        self._folded: set[Job] = set()
        self._rejected: list[tuple[Any, Reply | CallError]] = []

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _working_slots(self) -> SlotBatch | None:
        """Slots are used only if they give what the model itself gives on a test sequence."""
        model = self._model
        if model.device.type == "cuda":
            slots = SlotBatch(model, _GPU_ROWS, torch.cuda.mem_get_info()[0] * 2 // 3)
        else:
            slots = SlotBatch(model, _CPU_ROWS, _CPU_CACHE_BYTES)
        tokens = self._tokenizer("One, two, three: the quick brown fox jumps over it.").input_ids
        expected = model(input_ids=torch.tensor([tokens], device=model.device)).logits[0, -1]
        try:
            model.set_attn_implementation(ATTENTION)
            error = (slots.logits_after(tokens) - expected).abs().max() / expected.abs().max()
            if error < (1e-3 if model.dtype == torch.float32 else 5e-2):
                return slots
        except Exception:  # Whatever its attention does differently, padded batches still work.
            pass
        model.set_attn_implementation(self._own_attention)
        return None

    def submit(self, request: Request, ticket: Any) -> None:
        try:
            tokens, folded = encode(self._tokenizer, request)
        except CallError as error:
            self._rejected.append((ticket, error))
            return
        except Exception as error:
            problem = CallError("request", f"the model can't take the prompt ({describe(error)})")
            self._rejected.append((ticket, problem))
            return
        if len(tokens) >= self._context:
            why = f"the prompt's {len(tokens)} tokens fill the model's context of {self._context}"
            self._rejected.append((ticket, CallError("too_long", why)))
            return
        params = request.params
        job = Job(
            ticket, tokens, min(params["max_tokens"], self._context - len(tokens)), self._stops
        )
        if request.timed:  # Its wait for the batch counts too, as it would at a server.
            job.timed, job.started = True, time.monotonic()
        job.tools = request.tools
        job.temperature = params.get("temperature", 1)
        if job.temperature:
            job.top_p = params.get("top_p", 1)
            seed = hashlib.sha256(repr((params.get("seed"), request.sample.id, tokens)).encode())
            job.rng = torch.Generator().manual_seed(int.from_bytes(seed.digest()[:7]))
        if folded:
            self._folded.add(job)
        self._waiting.append(job)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def advance(self) -> list[tuple[Any, Reply | CallError]]:
        """Do one step of work, and return the tickets that it settled."""
        settled, self._rejected = self._rejected, []
        # Rows of like length waste the least, and rows with one long opening are of like length.
        self._waiting.sort(key=lambda job: -job.prompt_length)
        for batch in (self._slots, self._padded):
            if batch is None:
                continue
            mine = [job for job in self._waiting if self._batch_for(job) is batch]
            if not (mine or batch.jobs):
                continue
            attention = ATTENTION if batch is self._slots else self._own_attention
            if self._model.config._attn_implementation != attention:
                self._model.set_attn_implementation(attention)
            if mine and batch.has_room(mine[-1]):
                self._waiting.remove(mine[-1])
                batch.admit(mine[-1])
            else:
                batch.step()
            settled += [(job.ticket, self._reply(job)) for job in batch.take_finished()]
        return settled

    def _batch_for(self, job: Job) -> SlotBatch | PaddedBatch:
        return self._slots if self._slots and job.longest <= self._plain_span else self._padded

    def _reply(self, job: Job) -> Reply | CallError:
        new = job.tokens[job.prompt_length :]
        said = [token for token in (new[:-1] if job.stopped else new) if token not in self._silent]
        prompt_end = job.tokens[: job.prompt_length][-_LONGEST_MARKER_TOKENS:]
        folded = job in self._folded
        self._folded.discard(job)
        try:
            reply = make_reply(
                self._tokenizer.decode(said),
                "stop" if job.stopped else "length",
                input_tokens=job.prompt_length,
                output_tokens=len(new),
                seconds=time.monotonic() - job.started,
                prompt_end=self._tokenizer.decode(prompt_end),
            )
        except CallError as error:
            return error
        if job.tools and reply.answered:  # A call that it only thinks of is none.
            text, calls = split_calls(reply.text, job.tools)
            reply = replace(reply, text=text, tool_calls=tuple(map(cleaned, calls)))
        if folded:
            reply = replace(reply, folded_system=True)
        if not job.timed:
            return reply
        first = job.first_token_at - job.started
        return replace(
            reply, first_token_seconds=first, peak_memory=_peak_memory(self._model.device)
        )


def _peak_memory(device: torch.device) -> int | None:
    """In bytes: the GPU's, or else that of this whole process."""
    if device.type == "cuda":
        return int(torch.cuda.max_memory_allocated())
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _plain_span(config: Any) -> int:
    """Up to this many tokens, every token sees all earlier ones, and positions mean one thing."""
    rope = getattr(config, "rope_parameters", None) or {}
    spans = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
    if rope.get("rope_type") == "longrope":
        spans.append(rope.get("original_max_position_embeddings", 1))
    return min((span for span in spans if span), default=2**31)
