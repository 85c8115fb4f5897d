"""Linux 5.10 has BTF, but not the task storage that the BPF programs need."""

from support import WEFT, Case, program, users
from support.stacks import PATH, names

NOTICE = "using the perf backend"


class OldKernel(Case):
    def test_falls_back_to_perf_and_says_so_once(self):
        lines = self.trace("-e", "getppid,openat,write", program("recorded"), status=3)
        self.assertEqual(len(self.done.stderr.splitlines()), 1, self.done.stderr)
        self.assertIn(NOTICE, self.done.stderr)
        self.assertEqual(sum("getppid() = " in line for line in lines), 4)
        self.assertRegex(lines[-3], r"openat\(dfd: CWD, filename: /no/such/file, .* = -1 ENOENT")
        self.assertRegex(lines[-1], r"write\(fd: 3</dev/null>, .*\) = 200000$")

    def test_whole_machine_with_a_probe(self):
        text = "\n".join(self.trace("-a", "-e", "statx,kprobe:vfs_statx", "stat", "/etc/passwd"))
        self.assertIn(NOTICE, self.done.stderr)
        self.assertRegex(text, r"kprobe:vfs_statx\(")
        self.assertRegex(text, r"statx\(dfd: CWD, filename: /etc/passwd")

    def test_callchains(self):
        [line] = self.trace_json("-e", "getppid", "--call-graph", "dwarf", program("stack_paths"))
        self.assertEqual(names(line), [*PATH, "main"])

    def test_bpf_by_name_is_refused(self):
        done = self.weft("trace", "--backend", "bpf", "true", status=125)
        self.assertIn("BPF", done.stderr)

    def test_strace_and_ordinary_users_get_ptrace(self):
        done = self.weft("strace", "-e", "write", "echo", "hello")
        self.assertIn(r'write(1, "hello\n", 6)', done.stderr)
        done = self.command(users.public_copy(WEFT), "trace", "-e", "write", "echo", "hello", cwd="/",
                            **users.AS_ORDINARY_USER)
        self.assertIn("using the ptrace backend", done.stderr)
        self.assertIn(r'"hello\n", count: 6)', done.stderr)
