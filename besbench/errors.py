"""Errors that reach the user as one sentence, with no traceback."""

from collections.abc import Iterable

from besbench.redaction import redact


class BesbenchError(Exception):
    exit_status = 3


class InputError(BesbenchError):
    """Bad usage or input. The message names the cause and, where it can, the fix."""

    exit_status = 2


class CannotSave(BesbenchError):
    """The run folder can't be written to, as when the disk is full."""

    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"The run can't be saved: {error.strerror or error}. "
            "Put that right, and the same command resumes."
        )


class Unavailable(BesbenchError):
    """Something that a benchmark needs, such as a pinned file, is not available."""


class NeedsAccess(Unavailable):
    """Only the user can give what is needed, as with gated data. A suite skips the benchmark."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """The nearest known name as a question, or else `otherwise`, or else the list of them."""
    from difflib import get_close_matches

    by_lower = {each.lower(): each for each in known}
    if near := get_close_matches(name.lower(), by_lower, n=1):
        return f"did you mean '{by_lower[near[0]]}'?"
    listed = ", ".join(sorted(by_lower.values()))
    return otherwise or (f"choose from: {listed}." if listed else "there is none.")


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    return InputError(f"There is no {kind} named '{name}'; {did_you_mean(name, known)}")


def describe(error: BaseException) -> str:
    """An exception on one line, with keys masked, so that the caller may cut it short."""
    return " ".join(redact(f"{type(error).__name__}: {error}").split()).removesuffix(":")
