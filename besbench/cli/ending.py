"""How the program ends. Status 1 means that a policy failed, so no accident may give it."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress

import click

from besbench.errors import BesbenchError, InputError, describe

INTERRUPTED = 130
_TRACEBACK = "BESBENCH_TRACEBACK"


def tell(text: str) -> None:
    from besbench.redaction import redact
    from besbench.report.escaping import inert

    click.echo(inert(redact(text)), err=True)


def exit_status(command: Callable[[], object]) -> int:
    """Runs a command, and turns whatever it raises into one message and a status."""
    try:
        status = _status(command)
        if sys.stdout:
            sys.stdout.flush()
        return status
    except BaseException as error:
        return _failed(error)
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except (OSError, ValueError):  # Python would try again as it exits, and end with 120.
                with suppress(OSError, ValueError):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _status(command: Callable[[], object]) -> int:
    try:
        command()
    except SystemExit as ending:
        if not isinstance(ending.code, int | None):
            raise BesbenchError(ending.code) from None
        # click and rich exit with 1 while they handle these.
        cause = ending.__context__
        if ending.code == 1 and isinstance(cause, BrokenPipeError):
            raise cause from None
        if ending.code == 1 and isinstance(cause, click.Abort | click.ClickException):
            interrupted = isinstance(cause.__context__, KeyboardInterrupt)
            return INTERRUPTED if interrupted else BesbenchError.exit_status
        return ending.code or 0
    return 0


def _failed(error: BaseException) -> int:
    import traceback

    from besbench.redaction import redact

    cause, status = error, BesbenchError.exit_status
    while isinstance(cause, BaseExceptionGroup):
        cause = cause.exceptions[0]
    if isinstance(cause, KeyboardInterrupt):
        return INTERRUPTED
    hint = f" Set {_TRACEBACK}=1 to see where."
    if isinstance(cause, MemoryError | RecursionError):
        status, trouble = InputError.exit_status, "large for the memory there is"
        trouble = trouble if isinstance(cause, MemoryError) else "deeply nested"
        message = f"An input is too {trouble}.{hint}"
    elif isinstance(cause, BesbenchError):
        status, message = cause.exit_status, str(cause)
    elif isinstance(cause, BrokenPipeError):
        message = "The output was closed before the command had finished."
    else:
        message = ""
    with suppress(Exception):  # The status must get out even if the message can't.
        if os.environ.get(_TRACEBACK):
            tell("".join(traceback.format_exception(error)))
        traceback.clear_frames(error.__traceback__)  # They may hold all the memory.
        message = (
            message or f"besbench stopped unexpectedly ({redact(describe(cause))[:500]}).{hint}"
        )
        tell(f"Error: {message}")
    return status
