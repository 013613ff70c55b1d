"""Steering a loop from outside, one step at a time. A script is a generator that yields once for each step."""

import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

import torch


class Stop(BaseException):
    """Ends a loop, also from inside a training framework."""


class Clock:
    def __init__(self, script):
        self.began_ns, self._script = [], script(self)
        next(self._script)

    def begin(self):
        self.began_ns.append(time.perf_counter_ns())

    def end(self):
        if next(self._script, Stop) is Stop:
            raise Stop


def run(loop, script):
    with suppress(Stop):
        loop(Clock(script))


def synchronize():
    if torch.cuda.is_available():
        torch.cuda.synchronize()


class Paused:
    """A loop on a thread of its own, which stands still between the scripts that it is given."""

    def __init__(self, loop):
        self._scripts, self._results = SimpleQueue(), SimpleQueue()
        Thread(target=self._serve, args=(loop,), daemon=True).start()

    def run(self, script):
        self._scripts.put(script)
        if isinstance(result := self._results.get(), Exception):
            raise result
        return result

    def _serve(self, loop):
        def scripts(clock):
            while True:
                self._results.put((yield from self._scripts.get()(clock)))

        try:
            run(loop, scripts)
        except Exception as error:
            self._results.put(error)
