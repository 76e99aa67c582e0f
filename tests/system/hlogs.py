"""Writing HdrHistogram logs, and stores with any history by way of `hindstat import`."""

import base64
import collections
import json
import struct
import zlib

from support import Case

T0 = 1772323200  # 2026-03-01T00:00:00Z
MS = 1_000_000
LEGEND = '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"'


def index_of(value, digits, lowest):
    buckets = 1 << (2 * 10**digits - 1).bit_length()
    value >>= lowest.bit_length() - 1
    halvings = max(value.bit_length() - (buckets - 1).bit_length(), 0)
    return halvings * buckets // 2 + (value >> halvings)


def varint(number):
    number = 2 * number if number >= 0 else -2 * number - 1
    out = bytearray()
    while number >= 0x80 and len(out) < 8:
        out.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def pack(plain, cookie=0x1c849314, prefix=b""):
    packed = zlib.compress(plain)
    return base64.b64encode(prefix + struct.pack(">II", cookie, len(packed)) + packed).decode()


def encode(values, version=2, digits=3, lowest=1, size=8, ratio=None):
    """`values` is a list, or a dictionary of counts. With a ratio it is a histogram of doubles."""
    counts = collections.Counter()
    for value, count in collections.Counter(values).items():
        counts[index_of(value, digits, lowest)] += count
    body, at = b"", 0
    for index, count in sorted(counts.items()):
        if version == 2:
            body += (varint(at - index) if index > at else b"") + varint(count)
        else:
            body += bytes(size * (index - at)) + count.to_bytes(size, "big")
        at = index + 1
    cookie = (0x1c849308, 0x1c849301, 0x1c849303)[version] + 16 * (1 if version == 2 else size)
    total = sum(counts.values())
    head = (struct.pack(">IIQQQ", cookie, digits, lowest, 2**62, total) if version == 0
            else struct.pack(">IIIIQQd", cookie, len(body), 0, digits, lowest, 2**62, ratio or 1))
    prefix = struct.pack(">IIQ", 0x0c72124f, digits, 2**20) if ratio else b""
    return pack(head + body, cookie + 1, prefix)


def line(start, values, tag=None, length=1, **options):
    return f"{f'Tag={tag},' if tag else ''}{start:.3f},{length:.3f},0.0,{encode(values, **options)}"


def log(lines, start=T0):
    header = ["#[Histogram log format version 1.3]", f"#[StartTime: {start:.3f} (seconds)]", LEGEND]
    return "".join(text + "\n" for text in header + list(lines))


def steady(ms):
    """100 calls: half take that long, and the p99 is twice that."""
    return {int(ms * MS): 60, int(2 * ms * MS): 40}


class HistoryCase(Case):
    def add_text(self, text, *options, **expected):
        return self.hindstat("import", "-", *options, stdin=text, **expected)

    def add_run(self, ops, node="n1", start=T0, period=10, **labels):
        """`ops` has, for each name, the calls of each period; None leaves a period out."""
        lines = [line(i * period, calls, name, period) for name, periods in ops.items()
                 for i, calls in enumerate(periods) if calls is not None]
        self.add_text(log(lines, start), *naming(node, labels))

    def add_trace(self, events, node="n1", start=T0, **labels):
        text = json.dumps({"baseTimeNanoseconds": start * 10**9, "traceEvents": events})
        self.add_text(text, "--period", "10s", *naming(node, labels))


def naming(node, labels):
    return ["--node", node, *(f"--label={key}={value}" for key, value in labels.items())]


def spans(name, period, durations_ms, **more):
    """Events for `add_trace`, early in the period with that number."""
    return [{"ph": "X", "name": name, "pid": 1, "tid": 1, "ts": period * 10**7 + i,
             "dur": ms * 1000, **more} for i, ms in enumerate(durations_ms)]
