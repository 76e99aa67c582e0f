"""Counters, gauges and ops. The methods that record are inherited from the C extension."""

import enum
from typing import Any, Callable, Tuple, Type, TypeVar, cast

from . import _native
from ._text import Labels, encode, spell

_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Self = TypeVar("_Self", bound="_Series")


class Outcome(enum.IntEnum):
    """How a call ended. Only FAIL and TIMEOUT are failures."""

    OK = 0
    FAIL = 1
    TIMEOUT = 2
    FULL = 3
    EMPTY = 4


class _Series:
    _texts: Tuple[str, str, str, str]

    def __new__(cls: Type[_Self], name: str, labels: Labels = None, *, unit: str = "",
                help: str = "") -> _Self:
        texts = (name, spell(labels), unit, help)
        series = super().__new__(cls, *map(encode, texts))
        series._texts = texts
        return series

    def __repr__(self) -> str:
        name, labels = self._texts[:2]
        return f"hindstat.{type(self).__name__}({name!r}{f', {labels!r}' if labels else ''})"

    def __reduce__(self) -> Tuple[Any, ...]:
        """A handle means nothing in another process, which gets its own by the name."""
        return _get_again, (type(self), *self._texts)


def _get_again(cls: Type[_Self], name: str, labels: str, unit: str, help: str) -> _Self:
    return _Series.__new__(cls, name, labels, unit=unit, help=help)


class Counter(_Series, _native.Counter):
    """What only grows. The same name and labels give the same series, in Python and in C."""


class Gauge(_Series, _native.Gauge):
    """A level. The same name and labels give the same series, in Python and in C."""


class Op(_Series, _native.Op):
    """Calls with an outcome, timed or not. As a decorator, it makes each call a span."""

    def __new__(cls: Type[_Self], name: str, labels: Labels = None, *, help: str = "") -> _Self:
        return _Series.__new__(cls, name, labels, help=help)

    def __call__(self, function: _Function) -> _Function:
        from ._decorator import wrap  # It needs `inspect`, which is slow to import.
        return cast(_Function, wrap(function, self))

    # Span calls these two.

    @staticmethod
    def _outcome_of(error: BaseException) -> Outcome:
        if isinstance(error, (GeneratorExit, StopIteration, StopAsyncIteration)):
            return Outcome.OK
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return Outcome.OK
        # asyncio, concurrent.futures and multiprocessing have had unrelated classes of that name.
        is_timeout = any(cls.__name__ == "TimeoutError" for cls in type(error).__mro__)
        return Outcome.TIMEOUT if is_timeout else Outcome.FAIL

    @staticmethod
    async def _ready(value: _Value) -> _Value:
        return value
