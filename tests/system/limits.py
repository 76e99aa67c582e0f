"""What the tests of docs/limits.md share. They run their programs under `Case.cap`."""

import unittest

from support import SOAK

MIB = 1 << 20
costly = unittest.skipUnless(SOAK > 1, "it takes gigabytes or many seconds: ./dev soak")
