"""Checked by mypy in `./dev lint`, and never run. Each `ignore` fails unless it hides an error."""

from pathlib import Path

import hindstat

op = hindstat.Op("op", {"rank": 3})


@op
async def serve(number: int) -> str:
    async with op.span(id=number) as span:
        span.outcome = hindstat.EMPTY
    with op.span():
        return str(hindstat.Counter("counter", unit="bytes").value + 1)


async def misuse() -> int:
    hindstat.start(db=Path("a.db"), period="10s")  # type: ignore[arg-type]
    hindstat.Counter(7)  # type: ignore[arg-type]
    hindstat.Counter("counter").add(1.5)  # type: ignore[arg-type]
    hindstat.Gauge("gauge").set("high")  # type: ignore[arg-type]
    await serve("one")  # type: ignore[arg-type]
    return await serve(1)  # type: ignore[return-value]
