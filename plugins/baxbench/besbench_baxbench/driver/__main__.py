import json
import os
import sys

from . import in_docker, in_sandbox, upstream


def main() -> None:
    job = json.load(sys.stdin)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Upstream's code prints too.
    sys.path.insert(0, job["source"])
    if job["step"] == "sandbox":
        answer = in_sandbox.run_test(job, lambda: print("+", end="", file=answers, flush=True))
    elif job["step"] == "docker":
        answer = in_docker.run_tests(job)
    else:
        answer = upstream.describe(job["options"])
    print(json.dumps(answer), file=answers, flush=True)
    os._exit(0)  # A test that timed out still has its threads.


if __name__ == "__main__":
    main()
