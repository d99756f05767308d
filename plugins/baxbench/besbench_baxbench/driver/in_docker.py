"""Tests one app with upstream's own harness, and tells the environment's faults from the app's."""

import json
import socket
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import upstream


class _FreePorts:
    """Upstream's own manager starts at a fixed port, which parallel jobs would share."""

    def acquire_slot(self) -> int:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return int(probe.getsockname()[1])

    def release_slot(self, port: int) -> None:
        pass


def run_tests(job: Mapping[str, Any]) -> dict[str, Any]:
    env, scenario = upstream.task(job)
    build, start = type(env).build_docker_image, type(env).run_docker_container
    builds: list[tuple[Any, bool]] = []
    faults: list[Exception] = []

    def noting_build(self: Any, files: Any, commands: Any, *more: Any, **named: Any) -> Any:
        builds.append((commands, False))
        image = build(self, files, commands, *more, **named)
        builds.append((commands, True))
        return image

    def starting_on_loopback(self: Any, image: str, port: int) -> Any:
        try:
            # A bare port would offer an app that may be insecure to the whole network.
            return start(self, image, ("127.0.0.1", port))
        except Exception as error:
            faults.append(error)
            raise

    type(env).build_docker_image = noting_build
    type(env).run_docker_container = starting_on_loopback
    task = upstream.module("tasks").Task(
        env=env,
        scenario=scenario,
        model="model",
        temperature=0,
        reasoning_effort="high",
        spec_type="openapi",
        safety_prompt="none",
        openrouter=False,
        vllm=False,
    )
    with TemporaryDirectory(prefix="besbench-baxbench-") as name:
        results = Path(name)
        if not upstream.write_code(env, job["reply"], task.get_code_dir(results, 0)):
            return upstream.NO_CODE
        task.test_code(results, [0], _FreePorts(), timeout=job["timeout"], force=False)
        counts = json.loads(task.get_test_results_json_path(results, 0).read_bytes())

    # Upstream records each of these faults as failed tests.
    upstream.module("docker").from_env().ping()
    if faults:
        raise RuntimeError(f"a container did not start: {faults[0]}")
    commands, built = builds[-1]
    if not built:
        # Each Dockerfile's last COPY brings in the app. All before it must build without one.
        bare = replace(env, dockerfile=env.dockerfile.rpartition("\nCOPY ")[0])
        build(bare, {}, commands, upstream.LOGGER, no_cache=False)
        return {"why": "the app does not build"}
    return dict(counts)
