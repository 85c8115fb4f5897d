"""Totals while weft is stopped, and calls that stay blocked or never return."""

import support
from support import program
from support.stream import StreamCase


@support.needs_root
class StoppedTracer(StreamCase):
    def test_totals_are_exact_with_20000_threads(self):
        rows = self.trace_json("--backend", "bpf", "-s", "-e", "lseek", program("crowd"), "threads", 20000)
        self.assertEqual({(row["type"], row.get("calls")) for row in rows}, {("summary", 100)})
        self.assertEqual(len(rows), 20000)
