"""Where --why=deep cannot work. What it finds is in guest.test_why_deep."""

import support


@support.needs_root
class Deep(support.Case):
    def test_other_backends_say_so_once_and_keep_the_other_notes(self):
        for backend in "perf", "ptrace":
            lines = self.trace("--why=deep", "--backend", backend, "--failure", "cat", "/no/such",
                               status=1)
            self.assertEqual(self.done.stderr.count(
                "--why=deep names no kernel functions here: that takes the bpf backend"), 1)
            self.assertNotRegex("\n".join(lines), "why: (from|no watched)")
        self.assertRegex("\n".join(lines), "why: /no ")

    def test_hooks_on_functions_are_refused(self):
        self.trace("--why=deep", "--hooks", "functions", "-e", "statx", "true", status=None)
        self.assertNotEqual(self.done.returncode, 0)
        self.assertIn("--why=deep needs the tracepoints", self.done.stderr)
