"""Wrappers that make each call a span. Each is of its function's kind, since frameworks ask."""

import functools
import inspect
from typing import Any, AsyncGenerator, Callable, Generator

from ._native import Op

Function = Callable[..., Any]


def wrap(function: Function, op: Op) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(wrap(function.__func__, op))
    if not callable(function):
        raise TypeError(f"an Op decorates a function, not {type(function).__name__}")

    def plain(*arguments: Any, **keywords: Any) -> Any:
        with op.span():
            return function(*arguments, **keywords)

    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        with op.span():
            return await function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with op.span():
            return (yield from function(*arguments, **keywords))

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with op.span():
            inner = function(*arguments, **keywords)
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

    wrapper: Function = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return functools.wraps(function)(wrapper)
