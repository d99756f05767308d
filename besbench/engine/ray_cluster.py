"""Joins the Ray cluster that RAY_ADDRESS names, or starts one that keeps to loopback."""

import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from besbench.errors import InputError, describe

_INSTALL_LINE = 'pip install -c constraints.txt ".[ray]"'
# Whoever can reach a cluster can run code on it. Ray remembers one token for a process's life.
_TOKEN = secrets.token_hex(32)
OWN_NODE: dict[str, Any] = {
    "resources": {"TPU": 0},  # On finding one, Ray would ask Google's metadata server about it.
    "object_store_memory": 256 * 2**20,
}
OWN_HEAD: dict[str, Any] = OWN_NODE | {
    "include_dashboard": False,
    # At Ray's usual low priority, a sandboxed program could run out of time on a busy machine.
    "_system_config": {"worker_niceness": 0, "enable_metrics_collection": False},
}


@contextmanager
def kept_quiet(*, own: bool) -> Iterator[None]:
    """Within this, Ray contacts nothing but its cluster, and starts nodes on loopback."""
    # With "clusters" on, Ray finds its address by a route to 8.8.8.8, and listens everywhere.
    # Joining needs neither, since the driver takes the address of the node that it is on.
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    if own:
        settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN}
    with ExitStack() as patches:
        patches.enter_context(patch.dict(os.environ, settings))
        # The program that calls us may have imported Ray already.
        patches.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        # With the dashboard and reporting both off, Ray still starts this process, which asks
        # three clouds' metadata servers where it is. There is no setting for that. Should Ray
        # rename the method, this raises before anything is started.
        patches.enter_context(patch("ray._private.node.Node.start_api_server"))
        yield


@contextmanager
def connected() -> Iterator[None]:
    if not find_spec("ray"):
        raise InputError(f"--executor ray needs the ray extra; in the checkout: {_INSTALL_LINE}")
    address = os.environ.get("RAY_ADDRESS") or "local"
    own = address == "local"
    if address not in ("local", "auto"):
        _check_reachable(address)
    with kept_quiet(own=own), ExitStack() as cleanup:
        import ray

        if not ray.is_initialized():  # A program that has connected keeps its connection.
            options = {}
            if own:  # A copy, since Ray writes its folders into what it is given.
                options = deepcopy(OWN_HEAD) | {"_temp_dir": cleanup.enter_context(scratch())}
            cleanup.callback(ray.shutdown, wait_for_processes=True)
            on_terminate = signal.getsignal(signal.SIGTERM)
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
            except Exception as error:
                what = "be started" if own else f"join the cluster at {address}"
                raise InputError(f"Ray can't {what} ({describe(error)[:600]}).") from None
            finally:
                if threading.current_thread() is threading.main_thread():
                    signal.signal(signal.SIGTERM, on_terminate)
        yield


def scratch() -> TemporaryDirectory[str]:
    """For Ray's logs and sockets. A socket's path must be short, which TMPDIR may not be."""
    short = "/tmp" if Path("/tmp").is_dir() else None
    return TemporaryDirectory(prefix="ray", dir=short, ignore_cleanup_errors=True)


def _check_reachable(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError("RAY_ADDRESS must be the head node's HOST:PORT, or auto.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address}, which RAY_ADDRESS names ({describe(error)})."
        ) from None
