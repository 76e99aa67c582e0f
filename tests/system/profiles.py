"""What the tests of sampled stacks share: files of them, imported and read back."""

from support import Case


def perf_sample(heading, *frames):
    """As `perf script` prints it. A frame is "function" or "function module", outermost first."""
    lines = []
    for frame in reversed(frames):
        function, _, module = frame.partition(" /")
        lines.append(f"\t          4005b1 {function}+0x1f (/{module or 'bin/app'})\n")
    return f"{heading}: \n{''.join(lines)}\n"


class ProfileCase(Case):
    def bring(self, text, *options, **expected):
        path = self.folder / "profile.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.hindstat("import", path, *options, **expected)

    def folded(self, *options):
        return self.hindstat("export", "--format", "folded", *options).stdout
