"""ptrace requests that succeed. test_calls.py cannot have them, since it follows children."""

import support
from support import expectations


class Debugger(support.Case):
    def check(self, backend):
        output = self.dir / "trace"
        done = self.command(support.WEFT, "trace", "--backend", backend, "--no-inherit",
                            "-o", output, support.program("debugger"))
        notes = expectations.parse_notes(done.stdout)
        self.assertEqual(expectations.unmet(notes, output.read_text().split("\n"), has_memory=True), [])

    def test_ptrace(self):
        self.check("ptrace")

    @support.needs_root
    def test_bpf(self):
        self.check("bpf")
