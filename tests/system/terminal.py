"""A program at a pseudo-terminal of its own, typed at as a person would."""

import fcntl
import os
import pty
import re
import select
import struct
import termios

from host import OK, HostCase
from support import wait_until

ODD_NAME = "缓存 it's (a) \"b\" $c!"
CODES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\r\a]")


class Terminal:
    def __init__(self, case, *command, rows=24, env=None):
        self.fd, theirs = pty.openpty()
        case.addCleanup(os.close, self.fd)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, 200, 0, 0))
        self.process = case.start(
            *command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            env={"TERM": "xterm", "HOME": str(case.folder), "INPUTRC": "/dev/null", **(env or {})})
        os.close(theirs)
        self.unread = b""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        """Waits for it, and gives all up to its end, without the terminal's codes."""
        def search():
            while select.select([self.fd], [], [], 0)[0]:
                try:
                    self.unread += os.read(self.fd, 65536)
                except OSError:  # The program has ended.
                    break
            return re.search(pattern, CODES.sub("", self.unread.decode(errors="surrogateescape")))

        try:
            found = wait_until(search, pattern)
        except AssertionError:
            raise AssertionError(f"{pattern!r} is not in {self.unread!r}") from None
        self.unread = found.string[found.end():].encode(errors="surrogateescape")
        return found.string[:found.end()]

    def wait_for_editor(self):
        """Until then the terminal itself would act on the keys."""
        wait_until(lambda: not termios.tcgetattr(self.fd)[3] & termios.ICANON, "keys are read")


class StoreCase(HostCase):
    """Each of two nodes has called kv.get, once and three times, and a few other things."""

    def setUp(self):
        super().setUp()
        for node, calls in (("alpha", 1), ("beta", 3)):
            host = self.recording_host(HINDSTAT_NODE=node, HINDSTAT_LABELS="release=2.4.1",
                                       HINDSTAT_FAMILIES="process=off,cgroup=off")
            for name in ["kv.get"] * calls + [ODD_NAME, "evil\x1b[2J"]:
                host.record(host.op(name, "peer=gpu:42"), 1000, OK)
            host.add(host.counter("kv.bytes"), 7)
            host.finish()
