"""Each option of `weft strace`, held against strace itself."""

import os
import re
import signal
import subprocess
import time

import support
from support import strace_oracle

SAMPLE = support.program("line_sample")
CALLS = "-etrace=openat,newfstatat,read,write,writev,lseek,close,exit_group"
BACKENDS = ["bpf", "ptrace"] if os.geteuid() == 0 else ["ptrace"]
WEFT = (support.WEFT, "strace")


def zeroed(text):
    """Keeps the layout, whatever the digits."""
    return re.sub(r"\d", "0", text)


def without_ids(text):
    """Numbers ids by their first appearance. Padding that depends on their width goes too."""
    ids = {}
    pattern = r"(?m)(?:^(?=\d+[ <])|(?<=pid[ =])|(?<=kill\()|(?<=Process )) *(\d+) *"
    text = re.sub(pattern, lambda match: f"#{ids.setdefault(match[1], len(ids))} ", text)
    text = re.sub(r"si_([us])time=\d+( /\*.*?\*/)?", r"si_\1time=0", text)
    return re.sub(r"(?m)^(.*#\d.*?) +=", r"\1 =", text)


class StraceCase(support.Case):
    def setUp(self):
        super().setUp()
        (self.dir / "data").write_bytes(b"A line of text that is longer than 32 bytes\n\0\377")
        # With this access time, reading the file does not change it.
        os.utime(self.dir / "data", (time.time() + 1000, 1_000_000_000))
        self.command(SAMPLE, status=3)  # the libraries' access times change at most once a day


@support.needs_newest_strace
class AsStrace(StraceCase):
    def output(self, *words):
        done = self.command(*strace_oracle.SAME_ADDRESSES, *words, status=None)
        text = done.stderr.replace(f"{support.NEWEST_STRACE}: ", "strace: ")
        for path in sorted(self.dir.glob("out*"), key=lambda path: "parent" in path.read_text()):
            text += f"in {zeroed(path.name)[:5]}:\n{path.read_text()}"
            path.unlink()
        return f"{text}status {done.returncode}\n"

    def same(self, *options, scene="files", mask=str, backends=BACKENDS):
        expected = mask(without_ids(self.output(support.NEWEST_STRACE, *options, SAMPLE, scene)))
        for backend in backends:
            with self.subTest(options=options, backend=backend):
                ours = self.output(*WEFT, "--backend", backend, *options, SAMPLE, scene)
                self.assertEqual(expected, mask(without_ids(ours)))

    def each(self, *option_sets, **how):
        """Spelling is the same on every backend, so the quickest to start will do."""
        for options in option_sets:
            self.same(CALLS, *options.split(), backends=["ptrace"], **how)

    def test_defaults(self):
        self.same(CALLS)

    def test_strings(self):
        self.each("-s 0", "-s4", "--string-limit=99999999", "-x", "-xx -y", "--strings-in-hex",
                  "--strings-in-hex=non-ascii-chars", "-a 0", "--columns=70")

    def test_constants(self):
        self.each("-X raw", "-X verbose -v", "--const-print-style=abbrev")

    def test_descriptors(self):
        self.same(CALLS, "-yy")
        self.each("-y", "--decode-fds", "-e decode-fds=dev")

    def test_depth_of_decoding(self):
        self.same(CALLS, "-v")
        self.each("-v -s1", "-e abbrev=!newfstatat", "--abbrev=%stat,%fstat", "-e verbose=none",
                  "-e verbose=writev", "-e raw=all", "--raw=read,/^wr")

    def test_dumps(self):
        self.same(CALLS, "-e", "read=3", "-e", "write=all", "-s", "2")
        self.each("--write=!4", "--read=none --write=4,5")

    def test_selection(self):
        for expression in ("lseek", "trace=/^lse,?absent", "t=%fstat", "none",
                           "lseek@64", "lseek@32"):
            self.same("-e", expression, backends=["ptrace"])
        self.same("--trace=close", "-e", "lseek")
        self.same("-f", "--seccomp-bpf", "-elseek", backends=["ptrace"])

    def test_statuses(self):
        self.same(CALLS, "-Z")
        self.each("-z", "--status=unfinished", "-e status=!successful", "-e status=none")

    def test_signals_and_exits(self):
        self.each("-e signal=none", "--signal=!urg", "-e signal=SIGURG,10", "-qq", "--quiet=exit")
        self.same("-ekill", scene="die")
        self.same("-enone", "-qq", scene="die", backends=["ptrace"])
        self.same("-enone", "--signal=!TERM", scene="die", backends=["ptrace"])

    def test_paths_and_descriptor_numbers(self):
        self.same(CALLS, "-P", "data")
        self.each("-P /dev/null -P missing", "--quiet=all -P data", "--trace-fds=4")

    def test_numbers_and_addresses(self):
        self.same(CALLS, "-ni", "--signal=none")

    def test_names_of_processes(self):
        self.same("-Y", "-ekill", "-f", "-o", "out")

    def test_times(self):
        self.each("-t", "-tt", "-ttt", "-r", "-T", "-rtT", "--timestamps=unix,ns", "--timestamps",
                  "--absolute-timestamps=precision:ms",
                  "--relative-timestamps=ns --syscall-times=ms",
                  mask=lambda text: zeroed(re.sub(r"#\d+", "#", text)))

    def test_children(self):
        for options in ("", "-f", "-fq", "-f -o out", "-ff -o out", "--always-show-pid -o out"):
            self.same("-echdir", "--signal=none", *options.split(), scene="child")
        self.same("-f", "-enone", "-o", "out", scene="thread")

    def test_hostile_names(self):
        self.same("-ewrite", "-y", scene="hostile")

    def test_table(self):
        def untimed(text):
            return re.sub(r"(?m)^[ \d.#]*\.\d{6} +\d+(?= +\d)", "", text)

        self.same(CALLS, "-c", "-S", "name", mask=untimed)
        self.each("-Cw -S calls -U calls,errors", "-c -S errors -U name,errors",
                  "-cZ -Snothing -Ucount")


class OnItsOwn(StraceCase):
    def strace(self, *words, **options):
        return self.command(*WEFT, *words, **options)

    def test_link_named_strace(self):
        (self.dir / "strace").symlink_to(support.WEFT)
        done = self.command("./strace", "-eexit_group", "sh", "-c", "exit 7", status=7)
        self.assertTrue(done.stderr.endswith(f"{'exit_group(7)':40}= ?\n+++ exited with 7 +++\n"))

    def test_output_is_emptied_or_appended_to(self):
        for options, count in (((), 1), ((), 1), (("-A",), 2)):
            self.strace("-enone", "-o", "out", *options, "true")
            self.assertEqual((self.dir / "out").read_text(), "+++ exited with 0 +++\n" * count)
        self.assertFalse((self.dir / "out.old").exists())

    def test_output_to_a_command(self):
        done = self.strace("-enone", "-o", "|tr a-z A-Z", "true")
        self.assertEqual(done.stdout, "+++ EXITED WITH 0 +++\n")

    def test_environment(self):
        done = self.strace("-enone", "-E", "A=new", "-E", "B", "--env=C=1", "/usr/bin/env",
                           env={"A": "old", "B": "gone", "BB": "kept"})
        self.assertEqual(done.stdout, "A=new\nBB=kept\nC=1\n")

    @support.needs_root
    def test_user(self):
        for options in (["--backend=bpf"], ["--backend=ptrace"], ["-f", "--seccomp-bpf"]):
            done = self.strace(*options, "-egetuid", "-u", "12:34", "sh", "-c", "id -u; id -G")
            self.assertEqual(done.stdout, "12\n34\n")
        self.assertEqual(self.strace("-enone", "-u", "nobody", "id", "-un").stdout, "nobody\n")

    def test_times_are_true(self):
        before = time.time()
        done = self.strace("--backend=ptrace", "-tttT", "-eclock_nanosleep", "sleep", "0.05")
        start, duration = map(float, re.match(r"(\S+) .* <(.*)>", done.stderr).groups())
        self.assertGreaterEqual(duration, 0.05)
        self.assertTrue(before <= start <= time.time() - duration)

    def test_stack(self):
        for backend in BACKENDS:
            done = self.strace("--backend", backend, "-k", "-ewritev", SAMPLE, status=3)
            self.assertRegex(done.stderr, r"= 24\n > /\S+/libc\S+\(syscall\+0x\w+\) \[0x\w+\]\n"
                                          rf" > {re.escape(str(SAMPLE))}\((main|use_files)\+0x")

    @support.needs_root
    def test_attach_and_detach(self):
        for backend in BACKENDS:
            cat = self.start("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            cat.stdin.write("started\n")
            cat.stdin.flush()
            cat.stdout.readline()
            log = self.dir / backend
            tracer = self.start(*WEFT, "--backend", backend, "-o", log, "-eread", "-p", cat.pid,
                                stderr=subprocess.PIPE)
            self.assertEqual(tracer.stderr.readline(), f"strace: Process {cat.pid} attached\n")
            cat.stdin.write("hi\n")
            cat.stdin.flush()
            support.wait_until(lambda: log.read_text().endswith("= 3\nread(0"), "the next read")
            tracer.send_signal(signal.SIGINT)
            self.assertEqual(tracer.stderr.read(), f"strace: Process {cat.pid} detached\n")
            self.assertEqual(tracer.wait(), -signal.SIGINT)
            self.assertRegex(log.read_text(),
                             r'^read\(0, "hi\\n", \d+\) += 3\nread\(0 <detached \.\.\.>\n$')
            self.assertEqual(cat.communicate("")[0], "hi\n")

    def test_refusals(self):
        for options, message in {
            "-e inject=read": "it does nothing",
            "--decode-pids=name": "does not support 'name'",
            "-e signal=NOPE": "'NOPE' is not a signal",
            "-e raw=raed": "did you mean 'read'",
            "-e read=x": "takes descriptors",
            "-c -C": "give one of them",
            "-c -ff -o out": "use -f",
            "-ff -o |cat": "use -f",
            "-w": "add -c or -C",
            "-c -U calls,count": "each column once",
            "-S size": "-S does not support 'size'",
            "-p 0": "is not a list of ids",
            "-o missing/out": "cannot write to missing/out",
            "-ff -o missing/out": "cannot write to missing/out.",
            "-u no-such-user": "user",
        }.items():
            with self.subTest(options):
                done = self.strace(*options.split(), "touch", "ran", status=1)
                self.assertIn(message, done.stderr)
                self.assertFalse((self.dir / "ran").exists())
        self.assertIn("name a command", self.strace(status=1).stderr)
        self.assertIn("no such command", self.strace("no-such-command", status=1).stderr)
