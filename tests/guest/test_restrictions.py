"""What weft says when the kernel is set to refuse it. Lockdown cannot be undone, so tests/run runs
this module last."""

import pathlib

import support

PARANOID = pathlib.Path("/proc/sys/kernel/perf_event_paranoid")
WITHOUT_ADMIN = ("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all")


class Restrictions(support.Case):
    """In the order of their names."""

    def test_cap_perfmon_is_not_enough(self):
        self.addCleanup(PARANOID.write_text, PARANOID.read_text())
        PARANOID.write_text("3")
        for words in "stat true", "record -e cpu-clock true", "trace -F all true":
            done = self.command(*WITHOUT_ADMIN, support.WEFT, *words.split(), status=125)
            self.assertIn("CAP_PERFMON is not enough", done.stderr)
        self.assertRegex(self.command(*WITHOUT_ADMIN, support.WEFT, "doctor").stdout,
                         r"no +privileges .*\n.*CAP_PERFMON is not enough")
        PARANOID.write_text("2")
        self.command(*WITHOUT_ADMIN, support.WEFT, "stat", "true")

    def test_lockdown_is_named_without_securityfs(self):
        self.command("unshare", "-m", "sh", "-c", "mount -t securityfs none /sys/kernel/security && "
                     "echo confidentiality >/sys/kernel/security/lockdown")
        for under, words, status in (((), "trace --backend bpf true", 125),
                                     (WITHOUT_ADMIN, "trace --backend bpf true", 125),
                                     ((), "trace -e kprobe:vfs_read true", 125),
                                     ((), "trace -e sched:* true", 125), ((), "probe vfs_read", 1)):
            with self.subTest(words):
                done = self.command(*under, support.WEFT, *words.split(), status=status)
                self.assertIn("the kernel is in lockdown (confidentiality)", done.stderr)
                self.assertNotRegex(done.stderr, "oldest|CONFIG_|run as root")
        report = self.weft("doctor").stdout
        self.assertRegex(report, r"no +lockdown +confidentiality")
        self.assertNotRegex(report, "oldest|CONFIG_|run as root")
