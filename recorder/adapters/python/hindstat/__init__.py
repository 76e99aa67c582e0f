"""Records counters, gauges and latencies into a hindstat store, in one run with the C code of
the same process.

    hindstat.start()
    requests = hindstat.Counter("http.requests", {"route": "/chat"})
    requests.add()

    @hindstat.Op("model.step")
    def step(): ...

While the recorder is off, recording does nothing.
"""

from ._native import VERSION as _VERSION, Error, Span, flush, reset
from ._run import start, stop, trigger
from ._series import Counter, Gauge, Op, Outcome

__version__ = _VERSION
__all__ = ["EMPTY", "FAIL", "FULL", "OK", "TIMEOUT", "Counter", "Error", "Gauge", "Op", "Outcome",
           "Span", "flush", "reset", "start", "stop", "trigger"]

OK = Outcome.OK
FAIL = Outcome.FAIL
TIMEOUT = Outcome.TIMEOUT
FULL = Outcome.FULL
EMPTY = Outcome.EMPTY
