"""Text as the C API takes it."""

from typing import Mapping, Union

Labels = Union[Mapping[str, object], str, None]

_ESCAPES = str.maketrans({"\\": "\\\\", ",": "\\,", "=": "\\="})


def encode(text: str) -> bytes:
    """A NUL or a lone surrogate, which C text cannot hold, is spelled as Python spells it."""
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {type(text).__name__}")
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace")


def spell(labels: Labels) -> str:
    if labels is None or isinstance(labels, str):
        return labels or ""
    return ",".join(f"{_escape(key)}={_escape(value)}" for key, value in labels.items())


def _escape(part: object) -> str:
    return encode(str(part)).decode().translate(_ESCAPES)
