"""--seccomp-profile. guest/test_containers.py runs its profiles in runc and podman."""

import json
import re

import support
from support import ON_ARM64, TRACE, needs_root, program


@needs_root
class Profile(support.Case):
    def profile(self, *words):
        self.command(TRACE, "--seccomp-profile", "p.json", *words)
        return json.loads((self.dir / "p.json").read_text())

    def test_it_allows_the_calls_that_strace_sees(self):
        command = ["sh", "-c", "trap : USR1; kill -USR1 $$; ls / >/dev/null"]
        self.command("strace", "-f", "-o", "oracle", *command)
        made = sorted(set(re.findall(r"(?m)^\d+ +(\w+)\(", (self.dir / "oracle").read_text())))
        self.command(TRACE, "record", *command)
        for source in [*(["--backend", backend, *command] for backend in ("bpf", "perf", "ptrace")),
                       ["-i", "perf.data"]]:
            with self.subTest(source[:2]):
                profile = self.profile(*source)
                seen, others = profile["syscalls"]
                self.assertEqual(seen["names"], made)
                self.assertEqual((profile["defaultAction"], seen["action"]), ("SCMP_ACT_ERRNO", "SCMP_ACT_ALLOW"))
                self.assertIn("exit", set(others["names"]) - set(made))
                self.assertFalse({"mkdir", "socket", "ptrace"} & set(others["names"]))

    def test_each_architecture_that_ran(self):
        if not ON_ARM64:
            profile = self.profile(program("chores_anyabi", 32), "mix")
            self.assertEqual(profile["architectures"], ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86"])
            self.assertIn("mmap2", profile["syscalls"][0]["names"])

    def refusal(self, *words):
        done = self.command(TRACE, "--seccomp-profile", "p.json", *words, status=125)
        self.assertFalse((self.dir / "p.json").exists() and (self.dir / "p.json").read_text())
        return done.stderr

    def test_a_trace_that_lacks_calls_gives_none(self):
        self.assertIn("must see every call", self.refusal("-e", "read", "true"))
        self.command(TRACE, "record", "-e", "close", "true")
        self.assertIn("record again without -e", self.refusal("-i", "perf.data"))
        flood = "kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=200000; kill -CONT $PPID"
        self.assertRegex(self.refusal("-m", "16", "sh", "-c", flood), r"no seccomp profile .* were lost")
