"""What only the perf backend has to work out. test_calls.py runs every call on it."""

import re
import subprocess

import support
from support.events import MAKER, bodies, lost, marks


@support.needs_root
class PerfBackend(support.Case):
    def perf(self, *words, **options):
        return bodies(self.trace("--backend", "perf", *words, **options))

    def test_only_the_command_and_the_selected_calls_are_shown(self):
        lines = self.perf("-e", "execve,getpgid,read", MAKER, "marks", 3)
        self.assertRegex(lines[0], r"^execve\(.*\) = 0$")
        self.assertEqual({line.split("(")[0] for line in lines}, {"execve", "getpgid", "read"})
        self.assertEqual(marks(lines), [0, 1, 2])

    def test_a_descriptor_never_keeps_a_stale_name(self):
        (self.dir / "input").touch()
        with open(self.dir / "input") as stdin:
            lines = self.perf("-e", "fsync", MAKER, "reuse", stdin=stdin)
        names = [found[1] for line in lines
                 if (found := re.match(r"fsync\(fd: \d+(?:<.*?(\w+)>)?\)", line))]
        other = None if "paths as addresses" in self.done.stderr else "other"
        self.assertEqual(names, ["input", None, "input", "input", other, None, "input"])

    def test_signals_and_how_tasks_end(self):
        lines = self.perf("sh", "-c", "trap : USR1; kill -USR1 $$; (exit 3); "
                                      "sh -c 'kill -HUP $$'; kill -TERM $$", status=128 + 15)
        self.assertEqual([line for line in lines if line[:3] in ("---", "+++") and "CHLD" not in line],
                         ["--- SIGUSR1 (code: USER) ---", "+++ exited with 3 +++",
                          "--- SIGHUP (code: USER) ---", "+++ killed by SIGHUP +++",
                          "--- SIGTERM (code: USER) ---", "+++ killed by SIGTERM +++"])

    def test_command_killed_from_outside(self):
        tracer = self.start(support.TRACE, "--backend", "perf", "-o", "out", "sh", "-c",
                            "echo $$ > pid.new; mv pid.new pid; exec sleep 100",
                            stderr=subprocess.DEVNULL)
        support.wait_until((self.dir / "pid").exists, "the command")
        self.command("kill", "-TERM", (self.dir / "pid").read_text().strip())
        self.assertEqual(tracer.wait(support.PATIENCE), 128 + 15)
        self.assertIn("+++ killed by SIGTERM +++", (self.dir / "out").read_text())

    def test_it_takes_over_where_btf_is_missing(self):
        script = 'mount -t tmpfs none /sys/kernel/btf; exec "$@"'
        lines = self.trace("-e", "getpgid", MAKER, "marks", 2,
                           under=("unshare", "-m", "sh", "-c", script, "sh"))
        self.assertEqual(marks(lines), [0, 1])
        self.assertRegex(self.done.stderr, r"^weft: using the perf backend.*BTF.*\n$")

    def test_loss_is_counted_in_records(self):
        lines = self.perf("-m", 4, "-e", "getpgid", MAKER, "overflow", 1000)
        self.assertEqual(marks(lines), list(range(len(marks(lines)))))
        # The records of the SIGCONT and of the exit are lost too, unless weft drains before them.
        self.assertIn(2 * len(marks(lines)) + lost(lines), range(2000, 2004))
