"""Filters, paths, limits, switches and scopes, live and on a recording."""

import os
import re
import shutil

import support
from support import OWN_NAMESPACE, needs_root, program, users

CHORES = program("chores_anyabi")
BACKENDS = ["bpf", "ptrace"] if os.geteuid() == 0 else ["ptrace"]
MIX = "openat,write,close,kill"


def calls(objects):
    return [each for each in objects if each["type"] == "syscall"]


def outline(objects):
    """What is the same in every run."""
    return [(call["name"], call.get("ret"), call.get("errno"), call["args"].get("count"))
            for call in calls(objects)]


def fd(call):
    value = call["args"].get("fd")
    return value["fd"] if isinstance(value, dict) else value


def flags(call):
    return call["args"].get("flags", [])


FILTERS = [
    (["--filter", "flags & O_CREAT && ret >= 0"],
     lambda c: "O_CREAT" in flags(c) and c["ret"] >= 0),
    (["--filter", "fd == 2"], lambda c: fd(c) == 2),
    (["--filter", "fd == -1 && !(count < 4)"],
     lambda c: fd(c) == -1 and c["args"].get("count", 4) >= 4),
    (["--filter", "ret == count || sig == SIGTERM"],
     lambda c: c["ret"] == c["args"].get("count") or c["args"].get("sig") == "SIGTERM"),
    (["--filter", "(flags & O_ACCMODE) == O_RDONLY && errno == ENOENT"],
     lambda c: "O_RDONLY" in flags(c) and c.get("errno") == "ENOENT"),
    (["--filter", "filename ~ '*.conf' && flags & O_CREAT"],
     lambda c: c["args"].get("filename") == "made.conf" and "O_CREAT" in flags(c)),
    (["--failure"], lambda c: "errno" in c),
    (["--errno", "ESRCH,EBADF"], lambda c: c.get("errno") in ("ESRCH", "EBADF")),
]


class Filters(support.Case):
    def test_filtering_at_the_source_equals_filtering_afterwards(self):
        for backend in BACKENDS:
            words = ["--backend", backend, "-e", MIX]
            everything = calls(self.trace_json(*words, CHORES, "mix"))
            for options, passes in FILTERS:
                with self.subTest(backend=backend, options=options):
                    expected = outline(filter(passes, everything))
                    self.assertTrue(0 < len(expected) < len(everything))
                    self.assertEqual(outline(self.trace_json(*words, *options, CHORES, "mix")),
                                     expected)

    def test_a_recording_is_filtered_alike(self):
        self.command(support.TRACE, "record", "-o", "mix.data", CHORES, "mix")
        words = ["-i", "mix.data", "-e", MIX]
        everything = calls(self.trace_json(*words))
        for options, passes in FILTERS:
            with self.subTest(options=options):
                self.assertEqual(outline(self.trace_json(*words, *options)),
                                 outline(filter(passes, everything)))
        self.assertEqual({call["name"] for call in everything}, set(MIX.split(",")))

    @needs_root
    def test_a_rejected_call_writes_nothing_to_the_ring(self):
        for options in ["--filter", "fd == 7"], ["--errno", "EPERM"], ["--duration", "60000"]:
            with self.subTest(options=options):
                lines = self.trace("--backend", "bpf", "--tool_stats", "-e", "getppid,fchdir",
                                   *options, CHORES, "count", 5000)
                self.assertEqual(lines, [])
                self.assertLess(int(re.search(r"bpf: (\d+) records", self.done.stderr)[1]), 20)

    def test_32_bit_arguments_keep_their_sign(self):
        if not program("chores_anyabi", 32).exists():
            self.skipTest("needs a 32-bit build")
        found = self.trace_json("-e", "fchdir", "--filter", "fd < 0 && ret == -EBADF",
                                program("chores_anyabi", 32), "count", 8)
        self.assertEqual([call["abi"] for call in found], ["i386"] * 4)

    def test_buffers_members_and_string_arrays(self):
        found = self.trace_json("-e", "write", "--filter", 'buf ~ "*, wor*"', CHORES, "mix")
        self.assertEqual([call["args"]["count"] for call in found], [10, 11])
        found = self.trace_json("-e", "%stat,%fstat", "--filter", "statbuf.st_size == 7",
                                CHORES, "mix")
        self.assertEqual({call["args"]["statbuf"]["st_size"] for call in found}, {7})
        found = self.trace_json("-e", "execve", "--filter", 'argv ~ "*true b*"',
                                "sh", "-c", "/bin/tru? a; /bin/tru? b")
        self.assertEqual([call["args"]["argv"] for call in found], [["/bin/true", "b"]])

    def test_a_member_that_no_call_had_is_named(self):
        self.trace("-e", "%stat,%fstat", "--filter", "statbuf.size > 0", CHORES, "mix")
        self.assertIn("no call had 'statbuf.size'", self.done.stderr)

    def test_duration(self):
        for backend in BACKENDS:
            found = self.trace_json("--backend", backend, "-e", "nanosleep", "--duration", 59,
                                    CHORES, "wait")
            self.assertIn(len(found), (1, 2))  # the short nap too, if the machine is busy
            self.assertGreaterEqual(min(call["dur"] for call in found), 59_000_000)

    def test_a_bad_filter_points_at_the_place_and_starts_nothing(self):
        done = self.command(support.TRACE, "-e", "openat", "--filter", "ret > 0 && flgs & O_CREAT",
                            "touch", "started", status=125)
        self.assertIn("did you mean 'flags'?\n"
                      "    ret > 0 && flgs & O_CREAT\n"
                      "               ^^^^\n"
                      "  openat(dfd, filename, flags, mode)\n", done.stderr)
        self.assertFalse((self.dir / "started").exists())


class Paths(support.Case):
    def touched(self, *options, backend):
        self.command("rm", "-rf", "box", "boxes", "link")
        return [(call["name"], call["args"].get("mode") if "ch" in call["name"] else None)
                for call in calls(self.trace_json("--backend", backend, *options, CHORES, "files"))]

    def test_a_folder_without_its_slash_gets_a_hint(self):
        for path, hinted in ("/etc", True), ("/etc/", False), ("/etc/passwd", False):
            self.trace("-P", path, "true")
            self.assertEqual("-P /etc/ takes in what is under it" in self.done.stderr, hinted)

    def test_a_glob_gets_a_hint(self):
        self.trace("-P", "/etc/host*", "true")
        self.assertIn("""--filter 'filename ~ "/etc/host*"'""", self.done.stderr)

    def test_a_file_by_every_spelling_and_descriptor(self):
        for backend in BACKENDS:
            for path in self.dir / "box/wanted", "box/wanted":
                with self.subTest(backend=backend, path=path):
                    found = self.touched("-P", path, backend=backend)
                    self.assertEqual([name for name, _ in found],
                                     ["openat", "dup", "write", "fchmodat", "fchmodat",
                                      "inotify_add_watch", "openat", "fchmodat", "renameat"])

    def test_a_folder_takes_in_what_is_below_it_but_not_its_namesakes(self):
        for backend in BACKENDS:
            words = ["-e", "/^mkdir,write"]
            self.assertEqual(len(self.touched(*words, "-P", "box/", backend=backend)), 3)
            self.assertEqual(len(self.touched(*words, "-P", "box", backend=backend)), 1)

    def test_a_symbolic_link_stands_for_its_target_too(self):
        (self.dir / "target").write_text("words")
        (self.dir / "alias").symlink_to("target")
        found = self.trace_json("-e", "read", "-P", "alias", "head", "-c5", "alias")
        self.assertEqual([call["args"]["buf"] for call in found], ["words"])

    def test_an_open_through_a_link_touches_its_target(self):
        (self.dir / "target").write_text("words")
        (self.dir / "alias").symlink_to("target")
        [line] = self.trace("-e", "openat", "-P", "target", "cat", "alias")
        self.assertIn('filename: "alias"', line)


class Limits(support.Case):
    def test_max_events_is_exact_and_the_command_runs_on(self):
        for backend in BACKENDS:
            found = self.trace_json("--backend", backend, "--max-events", 7, "sh", "-c",
                                    f"{CHORES} count 2000; exit 3", status=3)
            self.assertEqual([each["type"] for each in found], ["syscall"] * 7)

    def test_filters_that_hardly_mean_what_they_say(self):
        for text, status, hint in [("ret == -1", 0, "-1 is only EPERM"),
                                   ("ENOENT == ret", 0, "'errno == ENOENT'"),
                                   ("errno == -ENOENT", 0, "never negative"),
                                   ("comm == 5", 0, "between quotes"),
                                   ("ret == -ENOENT || ret > -1", 0, "^$"),
                                   ("flags & CLOEXEC", 125, "did you mean 'O_CLOEXEC'"),
                                   ("pid == 1", 125, "did you mean 'common_pid'")]:
            done = self.weft("trace", "--backend", "ptrace", "-o", "out", "-e", "openat",
                             "--filter", text, "true", status=status)
            self.assertRegex(done.stderr, hint)

    def test_the_last_event_is_whole(self):
        lines = self.trace("--max-events", 1, "-e", "clock_nanosleep", "sleep", 0.2)
        self.assertRegex("\n".join(lines), r"\A.*clock_nanosleep\(.*\) = 0\Z")

    def test_nr_counts_each_call_by_itself(self):
        names = [call["name"] for call in
                 self.trace_json("-e", "getppid/nr=3/,fchdir", CHORES, "count", 20)]
        self.assertEqual((names.count("getppid"), names.count("fchdir")), (3, 10))

    @needs_root
    def test_nr_on_probes_for_one_run(self):
        probes = f"uprobe:{CHORES}:nap%return/nr=1/,uprobe:{CHORES}:nap/nr=2/"
        self.assertEqual([each["name"] for each in self.trace_json("-e", probes, CHORES, "wait")],
                         ["uprobe:nap", "uprobe:nap__return", "uprobe:nap"])

    @needs_root
    def test_probes_of_one_name_keep_their_own_terms(self):
        shutil.copy(CHORES, self.dir / "twin")
        found = self.trace_json("-e", f"uprobe:{CHORES}:nap/nr=1/,uprobe:./twin:nap/nr=2/",
                                "sh", "-c", f"{CHORES} wait; ./twin wait")
        self.assertEqual([each["name"] for each in found],
                         ["uprobe:nap", "uprobe:nap_1", "uprobe:nap_1"])

    @needs_root
    def test_a_replay_selects_just_the_probe_that_is_named(self):
        shutil.copy(CHORES, self.dir / "twin")
        self.command(support.TRACE, "record", "-o", "file", "-e",
                     f"uprobe:{CHORES}:nap,uprobe:{CHORES}:nap%return,uprobe:./twin:nap x=$comm,"
                     f"uprobe:{CHORES}:mai*", "sh", "-c", f"{CHORES} wait; ./twin wait")
        for selector, names in {f"{CHORES}:nap": {"nap"}, f"{CHORES}:nap%return": {"nap__return"},
                                f"{self.dir}/twin:nap": {"nap_1"}, f"{CHORES}:main": {"main"},
                                "nap_*": {"nap_1", "nap__return"}, "./nap:main": set()}.items():
            found = self.trace_json("-i", "file", "-e", f"uprobe:{selector}")
            self.assertEqual({each["name"].removeprefix("uprobe:") for each in found}, names)

    @needs_root
    def test_probes_for_one_run_as_switches(self):
        probe = f"uprobe:{CHORES}:nap%return"
        for more, names in ([], ["nanosleep"]), ([probe], ["uprobe:nap__return", "nanosleep",
                                                           "uprobe:nap__return"]):
            found = self.trace_json("--switch-on", probe, "-e", ",".join(["nanosleep", *more]),
                                    CHORES, "wait")
            self.assertEqual([each["name"] for each in found], names)

    def test_the_trace_ends_when_every_nr_is_reached(self):
        steady = self.start(CHORES, "steady")
        found = self.trace_json("-e", "getppid/nr=2/,fchdir/nr=1/", "-p", steady.pid)
        self.assertEqual(sorted(call["name"] for call in found), ["fchdir", "getppid", "getppid"])

    def test_signals_and_exits_show_unless_syscalls_are_narrowed(self):
        script = ["sh", "-c", "trap : USR1; kill -USR1 $$"]
        self.assertLessEqual({"signal", "exit"},
                             {each["type"] for each in self.trace_json(*script)})
        self.assertEqual({each["type"] for each in self.trace_json("-e", "kill", *script)},
                         {"syscall"})

    def test_syscalls_as_switches(self):
        found = self.trace_json("--switch-on", "symlinkat", "--switch-off", "chdir",
                                CHORES, "files")
        self.assertEqual([each["name"] for each in found], ["symlinkat", "openat", "chdir"])

    @needs_root
    def test_a_switch_that_never_came_is_named(self):
        for switch, came in ("reboot", False), ("execve", True):
            self.assertEqual(bool(self.trace("--switch-on", switch, "true")), came)
            self.assertEqual(f"{switch} never came" not in self.done.stderr, came)

    def test_tracepoints_as_switches_are_not_shown(self):
        found = self.trace_json("--switch-on", "syscalls:sys_exit_symlinkat", "--switch-off",
                                "syscalls:sys_exit_chdir", CHORES, "files")
        self.assertEqual([each["name"] for each in found], ["openat", "chdir"])

    @needs_root
    def test_min_stack(self):
        words = ["-e", "nanosleep", "--max-stack", 32]
        shallow, deep = self.trace_json(*words, CHORES, "wait")
        found = self.trace_json(*words, "--min-stack", len(shallow["stack"]) + 1, CHORES, "wait")
        self.assertEqual([len(call["stack"]) for call in found], [len(deep["stack"])])

    @needs_root
    def test_tracepoint_filters_agree_between_the_kernel_and_a_recording(self):
        event = ["-e", "syscalls:sys_enter_write"]
        condition = ["--filter", 'count >= 9 && comm ~ "chores*" || count == 1']
        self.command(support.TRACE, "record", "-o", "mix.data", *event, CHORES, "mix")
        for source in ["-i", "mix.data"], [CHORES, "mix"]:
            found = self.trace_json(*event, *condition, *source)
            self.assertEqual([int(str(each["args"]["count"]), 0) for each in found], [1, 9, 10, 11])
        self.trace("-i", "mix.data", *event, "--filter", "cuont > 1", status=125)
        self.assertIn("did you mean 'count'?", self.done.stderr)


class Scopes(support.Case):
    SCRIPT = "{0} count 1 alpha; {0} count 2 beta; {0} count 3 alpine"

    def names(self, *words, **options):
        return sorted(call["comm"] for call in self.trace_json("-e", "getppid", *words, **options))

    def test_comm(self):
        for backend in BACKENDS:
            self.assertEqual(self.names("--backend", backend, "--comm-filter", "al?*", "sh", "-c",
                                        self.SCRIPT.format(CHORES)), ["alpha"] * 2 + ["alpine"] * 6)

    def test_a_name_longer_than_the_kernel_keeps(self):
        name = "a-name-of-many-letters"
        self.assertEqual(self.names("--comm-filter", name, CHORES, "count", 1, name), [name[:15]] * 2)

    @needs_root
    def test_user(self):
        chores = users.public_copy(CHORES)
        script = f"{chores} count 1 root; setpriv --reuid {users.NOBODY} {chores} count 2 other"
        for backend in "bpf", "perf":
            with self.subTest(backend=backend):
                found = self.names("--backend", backend, "-u", users.NOBODY, "sh", "-c",
                                   script + "; sleep 0.1", under=OWN_NAMESPACE)
                self.assertEqual(found, ["other"] * 4)

    @needs_root
    def test_events_follow_the_user_of_a_32_bit_program(self):
        if not program("chores_anyabi", 32).exists():
            self.skipTest("needs 32-bit programs")
        events = self.trace_json("-u", users.NOBODY, "-e", "signal:signal_generate", "--filter",
                                 "sig == 10", program("chores_anyabi", 32), "drop", users.NOBODY,
                                 under=OWN_NAMESPACE)
        self.assertEqual(len(events), 2)

    def test_a_pid_in_a_recording_takes_in_its_descendants(self):
        script = f"{CHORES} count 1 outside; sh -c 'echo $$ >pid; {CHORES} count 2 inside; :'; :"
        self.command(support.TRACE, "record", "-o", "all.data", "sh", "-c", script)
        words = ["-i", "all.data", "-p", (self.dir / "pid").read_text().strip()]
        self.assertEqual(set(self.names(*words)), {"sh", "inside"})
        self.assertEqual(set(self.names(*words, "--no-inherit")), {"sh"})

    def test_what_is_unknown_is_named(self):
        for option, name, words in [("-u", "rooot", "did you mean 'root'"),
                                    ("-G", "no/such.slice", "cgroup"),
                                    ("--container", "feedfacefeedface", "cgroup"),
                                    ("--container", "my-web", "no container is named")]:
            done = self.command(support.TRACE, "-p", os.getpid(), option, name, status=125)
            self.assertIn(words, done.stderr)
            if "not mounted" not in done.stderr:
                self.assertIn(f"'{name}'", done.stderr)
