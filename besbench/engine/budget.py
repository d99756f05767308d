"""Stops a command at `--max-calls` or `--max-cost`."""

import asyncio


class Budget:
    """Counts the calls of one command, for the tested models and the judges together."""

    def __init__(self, max_calls: int | None, max_cost: float | None) -> None:
        self._max_calls = max_calls
        self._max_cost = max_cost
        self.calls = 0
        self.cost = 0.0
        self.stopped_by: str | None = None
        self._reserved: list[float] = []
        self.dearest = 0.0
        self._settled = asyncio.Event()

    async def reserve(self, worst: float) -> bool:
        """Whether a call that may cost up to `worst` can go."""
        while not self.stopped_by and (limit := self._max_cost) is not None:
            if self.cost + sum(self._reserved) + worst <= limit:
                break
            if self._reserved:
                await self._settled.wait()
            elif self.cost < limit and self.cost + self.dearest <= limit:
                break  # Few calls use their whole cap, so the last ones go one at a time.
            else:
                self.stopped_by = f"--max-cost {limit:g}"
        if self._max_calls is not None and self.calls >= self._max_calls:
            self.stopped_by = f"--max-calls {self._max_calls}"
        if self.stopped_by:
            return False
        self.calls += 1
        if worst:
            self._reserved.append(worst)
        return True

    def settle(self, worst: float, cost: float) -> None:
        self.cost += cost
        self.dearest = max(self.dearest, cost)
        if worst:
            self._reserved.remove(worst)
            self._settled.set()
            self._settled.clear()

    @property
    def limits_cost(self) -> bool:
        return self._max_cost is not None
