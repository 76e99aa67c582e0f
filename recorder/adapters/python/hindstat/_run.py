"""Starting and stopping the run, also in the children of multiprocessing.

(1) A forked child records by itself. One from `spawn` or `forkserver` gets the parent's options
    with its Process object, and starts a run as it unpickles them. Its own `start` comes first.
(2) A child from `fork` or `forkserver` leaves by os._exit, which would read as a death. So its run
    is ended among multiprocessing's finalizers, once its threads are done.
"""

import os
import sys
import warnings
from typing import Any, Dict, Optional, Tuple, Union

from . import _native
from ._text import Labels, encode, spell

_Path = Union[str, "os.PathLike[str]", None]
_Options = Dict[str, Any]

_inherited: Optional[_Options] = None  # Those of the run that is on, if (1) started it.


def start(*, db: _Path = None, config: _Path = None, period: Optional[float] = None,
          node: Optional[str] = None, labels: Labels = None, live_dir: _Path = None,
          trace: Optional[str] = None, families: Optional[str] = None,
          pmu_events: Optional[str] = None, pmu_sample: Optional[str] = None) -> bool:
    """Starts a run, which ends with the process. `period` is in seconds.

    The config file and the environment overrule the arguments. Returns False if a run is already
    on, as one that C code started; Python then records into that. Raises Error if it cannot start.
    """
    global _inherited
    paths = {"db": db or "hindstat.db", "config": config, "live_dir": live_dir}
    texts = {"node": node, "labels": spell(labels), "trace": trace, "families": families,
             "pmu_events": pmu_events, "pmu_sample": pmu_sample}
    options: _Options = {key: encode(text) for key, text in texts.items() if text}
    options.update((key, _absolute(path)) for key, path in paths.items() if path)
    if period is not None:
        if not 0.01 <= period <= 86400:
            raise ValueError(f"the period must be from 0.01 to 86400 seconds, not {period}")
        options["period_ms"] = round(period * 1000)

    inherited, _inherited = _inherited, None
    if inherited == options:
        return True
    if inherited:
        _native.stop()
    started = _native.start(**options)
    if started:
        _heritage()["hindstat"] = _Heir(options)
    return started


def stop() -> None:
    """Flushes and ends the run. The end of the process does it too."""
    global _inherited
    _inherited = None
    if "multiprocessing" in sys.modules:
        _heritage().pop("hindstat", None)
    _native.stop()


def trigger(reason: str) -> None:
    """Stores an incident, with the trace events before and after it."""
    _native.trigger(encode(reason))


def _absolute(path: Union[str, "os.PathLike[str]"]) -> bytes:
    """A child may be started from another folder. `~` is left for the library to expand."""
    name = os.fsencode(path)
    return name if name.startswith((b"/", b"~/")) else os.path.join(os.getcwdb(), name)


def _heritage() -> Dict[str, Any]:
    """What multiprocessing copies into each new Process object."""
    import multiprocessing
    return getattr(multiprocessing.current_process(), "_config", {})


class _Heir:
    def __init__(self, options: _Options) -> None:
        self.options = options

    def __reduce__(self) -> Tuple[Any, ...]:
        return _inherit, (self.options,)


def _inherit(options: _Options) -> _Heir:
    global _inherited
    try:
        if _native.start(**options):
            _inherited = options
    except _native.Error as error:
        warnings.warn(f"not recording: {error}", RuntimeWarning)
    return _Heir(options)


def _stop_after_threads() -> None:
    import threading
    ours = (threading.main_thread(), threading.current_thread())
    while others := [thread for thread in threading.enumerate()
                     if thread not in ours and not thread.daemon and thread.is_alive()]:
        if threading.current_thread() is threading.main_thread():
            # Pools of threads are told to end only after the finalizers, so this must not wait.
            threading.Thread(target=_stop_after_threads, daemon=False).start()
            return
        others[0].join()
    try:
        _native.stop()
    except _native.Error:
        pass  # What could not be committed is left for recovery.


def _finalize_child(_: object = None) -> None:
    import multiprocessing.util
    if multiprocessing.get_start_method(allow_none=True) in ("fork", "forkserver"):
        multiprocessing.util.Finalize(None, _stop_after_threads, exitpriority=-sys.maxsize)


def _watch_for_child() -> None:
    """A child drops the finalizers that it has as it starts, and then calls the after-forkers."""
    if util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(_native, _finalize_child)


def _after_fork() -> None:
    global _inherited
    _inherited = None
    _watch_for_child()


os.register_at_fork(after_in_child=_after_fork)
_watch_for_child()
if "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process():
    _finalize_child()
