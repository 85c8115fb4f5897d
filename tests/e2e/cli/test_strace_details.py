"""The options that add to strace's lines, held against strace itself."""

import itertools
import os
import pty
import re
import subprocess

import support
from support import users


def without_ids(text):
    """Addresses, and the ids of tasks, eventfds and namespaces, differ from run to run."""
    text = re.sub(r"0x[57f][0-9a-f]{7,11}\b", "ADDRESS", text)
    text = re.sub(r"(?m)^\d+ +|(?<=pid )\d+|(?<=changed to )\d+|(?<=-id=)\d+|(?<=:\[)\d+", "N", text)
    return re.sub(r" +=", " =", text)


def inks(text):
    """The text with the colour of its visible characters, wherever that changes."""
    shown, current, marked = "0", "0", ""
    for code, character in re.findall(r"(?s)\033\[([\d;]*)m|(.)", text):
        if not character:
            current = code.rpartition(";")[2]
        elif not character.isspace() and current != shown:
            marked += f"«{current}»"
            shown = current
        marked += character
    return marked


@support.needs_newest_strace
class AsOrdinaryUser(support.Case):
    user = users.AS_ORDINARY_USER

    def setUp(self):
        super().setUp()
        users.hand_over(self.dir)
        self.strace = [users.public_copy(support.NEWEST_STRACE)]
        self.ours = [users.public_copy(support.WEFT), "strace"]
        self.subjects = users.public_copy(support.program("strace_subjects"))

    def lines(self, tracer, *words, **options):
        self.command(*tracer, "-o", self.dir / "log", *words, status=None, **self.user, **options)
        return (self.dir / "log").read_text()

    def same(self, *words, view=without_ids, **options):
        expected = view(self.lines(self.strace, *words, **options))
        with self.subTest(words):
            ours = view(self.lines(self.ours, *words, **options))
            # Line by line, since a diff of two long texts takes minutes.
            for pair in itertools.zip_longest(expected.split("\n"), ours.split("\n")):
                self.assertTrue(pair[0] == pair[1], pair)
        return expected

    def test_signal_has_a_stack(self):
        """This strace is built without an unwinder, so the program's own functions are the oracle."""
        log = self.lines(self.ours, "-k", "-enone", self.subjects, "trap")
        self.assertRegex(log, r"\A--- SIG(ILL|TRAP) .*\n > .*\(trap_here\+.*\n > .*\(main\+")

    def test_execve_of_a_thread_under_status_filters(self):
        for status in "successful", "failed", "detached", "none", "!unfinished", "!successful":
            self.same("-f", f"--status={status}", "-eexecve", self.subjects, "execve")

    def test_new_namespaces(self):
        def numbered(text):
            """Equal namespaces get equal numbers."""
            seen = {}
            text = re.sub(r"(\w+):\[\d+\]", lambda at: f"{at[1]}#{seen.setdefault(at[0], len(seen))}",
                          text)
            return without_ids(re.sub(r"= [1-9]\d*", "= CHILD", text))

        log = self.same("-e", "namespace=new", "-eunshare,setns,clone", "--signal=none",
                        self.subjects, "namespaces", view=numbered)
        if "unshare(CLONE_NEWUTS) = 0" not in log:
            self.skipTest("needs user namespaces")
        self.assertRegex(log, r"CHILD \(ipc#\d, pid#\d\)")

    def test_event_files(self):
        for option in "-yy", "-y", "--decode-fds=eventfd", "--decode-fds=signalfd":
            self.same(option, "-eeventfd2,write,close,signalfd4,/dup", self.subjects, "event-files")

    def test_name_of_the_child_in_waitid(self):
        log = self.same("-Y", "-ewaitid", "--signal=none", self.subjects, "child",
                        view=lambda text: re.sub(r"\d+", "N", text))
        self.assertIn("P_PID, N<strace_subjects>", log)

    def test_argument_names(self):
        """weft shows no result of an exit."""
        def names(text):
            calls = re.findall(r"(?m)^(\w+)\((.*)\) += -1 EPERM", text)
            return "\n".join(f"{name} {re.findall(r'(?:^|, )([a-zA-Z0-9_]+)=', arguments)}"
                             for name, arguments in calls if name not in ("exit", "exit_group"))

        log = self.same("-N", users.public_copy(support.program("refused_anyabi")), view=names)
        self.assertIn("openat ['dirfd', 'pathname', 'flags', 'mode']", log)
        self.same("-N", "-eraw=chdir", "-echdir", "sh", "-c", "cd /")

    def test_colours(self):
        calls = "-eexecve,openat,close,chdir,mprotect,newfstatat,rt_sigaction,access,exit_group"
        for options in [], ["-n", "-y"], ["-N"]:
            self.same("--color=always", *options, calls, "sh", "-c", "cd '/a, \"(B|\033[1m' 2>&-",
                      view=lambda text: without_ids(inks(text)))
        self.same("--color=always", "-echdir", "sh", "-c", "cd /", view=inks,
                  env={**os.environ, "STRACE_COLORS": "syscall=36:punct=34:retval=x"})

    def test_colours_leave_the_text(self):
        words = "-yy", "-Xverbose", "-ewrite=all", self.subjects, "event-files"
        plain, coloured = (self.lines(self.ours, f"--color={when}", "-e!getrandom,set_tid_address", *words)
                           for when in ("never", "always"))
        self.assertNotEqual(plain.count("\033"), coloured.count("\033"))
        self.assertEqual(without_ids(plain), without_ids(re.sub(r"\033\[[\d;]*m", "", coloured)))

    def test_colours_by_default_only_on_a_terminal(self):
        def is_coloured(tracer, **variables):
            reader, terminal = pty.openpty()
            self.addCleanup(os.close, reader)
            self.addCleanup(os.close, terminal)
            subprocess.run([*tracer, "-echdir", "sh", "-c", "cd /"], stderr=terminal, check=True,
                           env={"PATH": os.defpath, "TERM": "xterm", **variables}, **self.user)
            return b"\033" in os.read(reader, 4096)

        for tracer in self.strace, self.ours:
            self.assertEqual([is_coloured(tracer), is_coloured(tracer, NO_COLOR="1"),
                              is_coloured(tracer, TERM="dumb")], [True, False, False], tracer)

    def test_kvm_leaves_other_calls_alone(self):
        for option in "--kvm=vcpu", "-ekvm=vcpu+":
            self.same(option, "-echdir", "sh", "-c", "cd /")

    def test_bad_values(self):
        for option in "--kvm=all", "--namespace=old", "--color=red", "--secontext=long":
            done = self.command(*self.ours, option, "true", status=1)
            self.assertIn("it takes", done.stderr)


@support.needs_root
class AsRoot(AsOrdinaryUser):
    user = {}

    def test_contexts_of_files(self):
        """This strace is built without SELinux, so the label that is set here is the oracle."""
        if os.path.exists("/sys/fs/selinux/enforce"):
            self.skipTest("needs a kernel that takes any label")
        (self.dir / "labelled").touch()
        (self.dir / "bare").touch()
        os.setxattr(self.dir / "labelled", "security.selinux", b"user_u:object_r:some_t:s0:c1\0")
        for option, label in ("--secontext", "some_t"), ("-esecontext=full", "user_u:object_r:some_t:s0:c1"):
            log = without_ids(self.lines(self.ours, option, "-eopenat,close", "cat", "labelled", "bare",
                                         cwd=self.dir))
            self.assertIn(f'\nopenat(AT_FDCWD, "labelled" [{label}], O_RDONLY) = 3 [{label}]\n'
                          f'close(3 [{label}]) = 0\nopenat(AT_FDCWD, "bare", O_RDONLY) = 3\n', log)
