"""weft list and weft doctor."""

import re

import support
from support import users


class List(support.Case):
    def rows(self, *words):
        return re.findall(r"^  (\S+) +\[(.*)\]$", self.weft("list", *words).stdout, re.M)

    def test_syscalls_and_classes(self):
        self.assertEqual(self.rows("openat?"), [("openat2", "Syscall")])
        self.assertIn(("%file", "Syscall class"), self.rows("class"))
        in_class = dict(self.rows("%file"))
        self.assertIn("openat", in_class)
        self.assertNotIn("read", in_class)

    def test_pmus_and_software_events(self):
        self.assertIn(("software//", "PMU"), self.rows("pmu"))
        self.assertIn(("cpu-clock", "Software event"), self.rows("sw"))

    @support.needs_root
    def test_tracepoints_are_those_of_tracefs(self):
        script = "mount -t tracefs none /mnt && grep ^sched: /mnt/available_events"
        names = self.command("unshare", "-m", "sh", "-c", script).stdout.split()
        self.assertEqual(self.rows("sched:*"), [(name, "Tracepoint event") for name in sorted(names)])
        self.assertIn("        next_pid: pid_t\n", self.weft("list", "-v", "sched_switch").stdout)

    def test_an_option_may_come_last(self):
        self.assertEqual(self.weft("list", "%network", "class", "-v").stdout,
                         self.weft("list", "-v", "%network", "class").stdout)

    def test_no_match(self):
        self.assertIn("did you mean 'openat'", self.weft("list", "opneat", status=1).stderr)


class Doctor(support.Case):
    def verdicts(self, weft, **options):
        self.report = self.command(weft, "doctor", **options).stdout
        return {name: verdict for verdict, name in
                re.findall(r"^(ok|no)  (\S+(?: \S+)?)  ", self.report, re.M)}

    @support.needs_root
    def test_verdicts_are_what_a_trace_finds(self):
        verdicts = self.verdicts(support.WEFT)
        self.assertEqual(len(verdicts), 16, self.report)
        for name, words in {"bpf backend": ("--backend", "bpf"), "perf backend": ("--backend", "perf"),
                            "function hooks": ("--hooks", "functions", "-e", "statx"),
                            "kprobes": ("-e", "kprobe:vfs_read"), "why slow": ("--gaps", "1s"),
                            "tracefs": ("-e", "sched:sched_switch")}.items():
            self.trace(*words, "true", status=0 if verdicts[name] == "ok" else 125)

    def test_ordinary_user_is_told_the_way_out(self):
        users.hand_over(self.dir)
        verdicts = self.verdicts(users.public_copy(support.WEFT), **users.AS_ORDINARY_USER)
        self.assertEqual([verdicts[name] for name in ("privileges", "bpf backend", "ptrace backend")],
                         ["no", "no", "ok"])
        self.assertIn("sudo", self.report)
