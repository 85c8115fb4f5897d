"""Callchains of programs whose call paths are known, on each backend."""

import atexit
import functools
import json
import os
import pathlib
import platform
import random
import re
import shutil
import struct
import subprocess
import tempfile
import unittest

import support
from support.stacks import PATH, SOURCE, names, places, strace_places

BUILDS = pathlib.Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, BUILDS, ignore_errors=True)
PROGRAM = support.program("stack_paths")
STRIPPED_PATH = ["leaf", "middle", "outer", "main"]
on_x86 = unittest.skipUnless(platform.machine() == "x86_64", "needs x86")


@functools.cache
def built(command, text=None):
    """The output of a compiler, for stack_paths.c or for `text`."""
    output = tempfile.mkdtemp(dir=BUILDS) + "/program"
    source = [SOURCE, "-D_GNU_SOURCE", "-pthread"] if text is None else ["-"]
    subprocess.run([*command.split(), *source, "-o", output], input=text, text=True, check=True,
                   capture_output=True)
    return pathlib.Path(output)


def library(name):
    return built("gcc -xc -O1 -shared -fPIC",
                 f'void {name}(void (*back)(void)) {{ back(); __asm__ volatile(""); }}')


@functools.cache
def under_strace(*words):
    done = subprocess.run(["strace", "-k", *words], cwd=tempfile.mkdtemp(dir=BUILDS), check=True,
                          stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    return strace_places(done.stderr)


def file_offset(path, address):
    """Through the program headers of a 64-bit file."""
    for kind, _, offset, start, _, size in segments(path):
        if kind == 1 and start <= address <= start + size:
            return address - start + offset
    return None


@functools.cache
def segments(path):
    with open(path, "rb") as file:
        head = file.read(4096)
    table, size, count = struct.unpack_from("<32xQ14xHH", head)
    return [struct.unpack_from("<IIQQQQ", head, table + i * size) for i in range(count)]


class StackCase(support.Case):
    backend = "ptrace"

    def options(self, call="getppid"):
        return ["--backend", self.backend, "-e", call, "--max-stack", "127"]

    def calls(self, *words, call="getppid", **options):
        return [line for line in self.trace_json(*self.options(call), *words, **options)
                if line["type"] == "syscall"]

    def only(self, *words, **options):
        (line,) = self.calls(*words, **options)
        return line

    def assert_whole(self, line, expected, until="main"):
        self.assertEqual(names(line, until), expected)
        self.assertNotIn("stack_truncated", line)


class OnEachBackend:
    def test_compilers_and_their_options(self):
        for command in ("gcc -O2 -g -fomit-frame-pointer -pie -fPIE",
                        "gcc -O0 -gdwarf-4 -fno-omit-frame-pointer -no-pie",
                        "gcc -O1 -g -static",
                        "gcc -O1 -g -gz -fno-asynchronous-unwind-tables",
                        "clang -O2 -g -fomit-frame-pointer -no-pie",
                        "clang -O2 -g -fno-omit-frame-pointer -pie -fPIE"):
            with self.subTest(command):
                line = self.only(built(command))
                self.assert_whole(line, [*PATH, "main"])
                self.assertEqual(names(line, None)[-1], "_start")

    def test_frame_pointers(self):
        for compiler in ("gcc -O0 -gdwarf-4 -fno-omit-frame-pointer -no-pie",
                         "clang -O2 -g -fno-omit-frame-pointer -pie -fPIE"):
            line = self.only("--call-graph", "fp", built(compiler))
            self.assertEqual(names(line), [*PATH, "main"])
            self.assertTrue(all("dso" in frame for frame in line["stack"]))

    def test_frame_pointers_say_where_the_kernel_stops(self):
        words = ["--call-graph", "fp", "--max-stack", "1024",
                 built("gcc -O0 -gdwarf-4 -fno-omit-frame-pointer -no-pie"), "deep", "500"]
        limit = int(pathlib.Path("/proc/sys/kernel/perf_event_max_stack").read_text())
        line = self.only(*words)
        if self.backend == "ptrace" or limit > 510:
            self.assertIn("main", names(line))
        else:
            self.assertEqual((len(line["stack"]), line.get("stack_truncated")), (limit, True))

    @on_x86
    def test_frame_pointers_that_end_early_say_so(self):
        text = """
            void leaf(void) { long n = 110; __asm__ volatile("syscall" : "+a"(n) : : "rcx", "r11"); }
            void bare(void);
            __asm__("bare: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; xor %ebp, %ebp;"
                    "mov $110, %eax; syscall; call leaf; pop %rbp; ret; .cfi_endproc");
            int main(void) { bare(); leaf(); }"""
        lines = self.calls("--call-graph", "fp", built("gcc -xc -O0", text))
        self.assertEqual([(names(line), "stack_truncated" in line) for line in lines],
                         [(["bare"], True), (["leaf", "bare"], True), (["leaf", "main"], False)])

    @on_x86
    def test_32_bits(self):
        program = built("gcc -m32 -O1 -g -fno-omit-frame-pointer")
        self.assertEqual(names(self.only("--call-graph", "fp", program)), [*PATH, "main"])
        self.assertEqual(names(self.only(program)), [*PATH, "main"])
        self.assertEqual(names(self.only(program, "libc"))[2:],
                         ["through_libc", "realigned", "main"])

    def test_through_libc_and_a_realigned_frame(self):
        line = self.only(PROGRAM, "libc")
        self.assert_whole(line, ["getppid", "through_libc", "realigned", "main"])
        self.assertRegex(line["stack"][0]["dso"], r"/libc\.so")

    @on_x86
    def test_frame_that_only_arithmetic_finds(self):
        """The CFA is rsp + 2 * 8, which is left to libunwind."""
        text = """
            void odd(void);
            __asm__("odd: .cfi_startproc; push %rax; .cfi_escape 15, 6, 0x77, 0, 0x32, 0x38, 0x1e, 0x22;"
                    "mov $110, %eax; syscall; pop %rcx; ret; .cfi_endproc");
            int main(void) { odd(); }"""
        for command in ("gcc -xc -O0", "gcc -xc -O0 -static"):
            self.assert_whole(self.only(built(command, text)), ["odd", "main"])

    def test_thread(self):
        self.assert_whole(self.only(PROGRAM, "thread"), [*PATH, "worker"], until="worker")

    def test_signal_frame(self):
        line = self.only(PROGRAM, "signal")
        found = names(line)
        self.assertEqual(found[:5] + found[6:],
                         [*PATH, "handler", "trapping", "take_signal", "main"])
        self.assertIn(found[5], ["__restore_rt", "__kernel_rt_sigreturn", "?"])
        self.assertNotIn("stack_truncated", line)

    def test_handler_on_another_stack_ends_at_what_it_interrupted(self):
        line = self.only(PROGRAM, "signal-stack")
        self.assertEqual(names(line)[6], "trapping")
        self.assertTrue(line["stack_truncated"])

    def test_vdso(self):
        line = self.calls(PROGRAM, "vdso", call="clock_gettime")[-1]
        self.assertEqual(line["stack"][0]["dso"], "[vdso]")
        self.assertEqual(names(line)[-2:], ["clock_gettime", "main"])

    def test_a_short_copy_says_that_the_stack_is_cut(self):
        words = ["--call-graph", "dwarf,512", PROGRAM, "deep", "100"]
        line = self.only(*words)
        self.assertEqual(set(names(line)[1:]), {"recurse"})
        self.assertTrue(line["stack_truncated"])
        self.assertEqual(self.trace(*self.options(), *words)[-1].strip(), "... (stack cut)")

    def test_depth_limits(self):
        self.assert_whole(self.only("--max-stack", "3", PROGRAM), PATH[:3])
        self.assertEqual(len(self.calls("--min-stack", "50", PROGRAM, "deep", "60")), 1)
        self.assertEqual(self.calls("--min-stack", "50", PROGRAM, "deep", "30"), [])

    def test_only_the_events_that_ask_have_a_stack(self):
        lines = self.trace_json("--backend", self.backend, "-e", "getppid/max-stack=2/,brk",
                                PROGRAM)
        self.assertEqual({(line["name"], len(line.get("stack", []))) for line in lines},
                         {("getppid", 2), ("brk", 0)})

    def test_libraries_that_take_turns_at_one_address(self):
        first, second = self.calls(PROGRAM, "load", library("first"), "first",
                                   library("other"), "other")
        self.assert_whole(first, [*PATH, "first", "load", "main"])
        self.assert_whole(second, [*PATH, "other", "load", "main"])

    def test_fork_and_exec(self):
        other = built("gcc -O0 -gdwarf-4 -fno-omit-frame-pointer -no-pie")
        last = built("clang -O2 -g -fomit-frame-pointer -no-pie")
        lines = self.calls(PROGRAM, "exec", other, "exec", last)
        self.assertEqual([names(line) for line in lines], 3 * [[*PATH, "main"]])
        self.assertEqual([line["stack"][0]["dso"] for line in lines],
                         [str(PROGRAM), str(other), str(last)])

    def test_jit_code(self):
        line = self.only(PROGRAM, "jit")
        os.remove(self.done.stdout.strip())
        self.assertEqual(names(line), [*PATH, "JS:*compiled app.js:1", "compile_and_run", "main"])

    def trace_waiting(self, *words, meanwhile=lambda: None):
        """The stack of a program that is still running when weft looks at it."""
        output = self.dir / "out"
        weft = self.start(support.TRACE, "-o", output, "--format", "json", *self.options(), *words,
                          "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(weft.stdout.readline(), "ready\n")
        meanwhile()
        weft.stdin.write("\n")
        weft.stdin.flush()
        found = support.wait_until(lambda: re.search(r'.*"stack".*\n', output.read_text()),
                                   "a stack")
        weft.communicate("\n")
        return json.loads(found[0])

    @support.needs_root
    def test_container_with_another_file_at_the_same_path(self):
        inside = self.dir / "root" / PROGRAM.relative_to("/")
        inside.parent.mkdir(parents=True)
        shutil.copy(built("gcc -O1 -g -static"), inside)
        self.command("objcopy", "--redefine-sym", "outer=contained", inside)
        line = self.trace_waiting("unshare", "--mount", "--root", self.dir / "root", PROGRAM)
        self.assert_whole(line, [*PATH[:3], "contained", "main"])

    def test_program_that_was_replaced_while_it_ran(self):
        def replace():
            os.remove(self.dir / "app")
            shutil.copy(built("gcc -O1 -g -static"), self.dir / "app")

        shutil.copy(PROGRAM, self.dir / "app")
        self.assert_whole(self.trace_waiting("./app", meanwhile=replace), [*PATH, "main"])

    def test_attaching(self):
        program = self.start(PROGRAM, "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        program.stdout.readline()
        weft = self.start(support.TRACE, "-vv", "-o", "out", "--format", "json", *self.options(),
                          "-p", program.pid, stderr=subprocess.PIPE)
        self.assertIn("weft: tracing\n", iter(weft.stderr.readline, ""))
        program.communicate("\n\n")
        weft.communicate(timeout=support.PATIENCE)
        line = json.loads((self.dir / "out").read_text().splitlines()[1])
        self.assert_whole(line, [*PATH, "main"])

    def test_real_programs_agree_with_strace(self):
        calls = "openat,read,close,getdents64"
        for words in (["/usr/bin/python3", "-B", "-c", "import json"], ["git", "help", "-a"]):
            theirs = under_strace("-e", calls, *words)
            ours = [(line["name"], [(path, file_offset(path, at)) for path, at in places(line)])
                    for line in self.calls("--max-stack", "1024", "--call-graph", "dwarf,65528",
                                           "-m", "16M", *words, call=calls)]
            self.assertEqual(len(ours), len(theirs))
            self.assertGreater(len(ours), 20)
            different = [pair for pair in zip(ours, theirs) if pair[0] != pair[1]]
            self.assertEqual(different[:1], [])


class Ptrace(OnEachBackend, StackCase):
    pass


@support.needs_root
class Perf(OnEachBackend, StackCase):
    backend = "perf"


@support.needs_root
class Bpf(OnEachBackend, StackCase):
    backend = "bpf"


class Names(StackCase):
    """Where names come from, which is the same for every backend."""

    def split(self, program=PROGRAM, debug="app.dbg"):
        (self.dir / debug).parent.mkdir(exist_ok=True)
        self.command("objcopy", "--only-keep-debug", program, debug)
        self.command("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, "app")

    def test_text_with_source_lines(self):
        numbers = {found[1]: number for number, text in enumerate(SOURCE.read_text().split("\n"), 1)
                   if (found := re.search(r"line: (\w+)", text))}
        for program in (PROGRAM, built("clang -O2 -g -fomit-frame-pointer -no-pie")):
            lines = self.trace(*self.options(), "--source-lines", program)
            self.assertEqual([line.strip() for line in lines[2:5]], [
                f"folded (inlined) {SOURCE}:{numbers['folded']}",
                f"middle ({program}) {SOURCE}:{numbers['middle']}",
                f"outer ({program}) {SOURCE}:{numbers['outer']}"])

    def test_a_frame_without_a_name_has_what_addr2line_takes(self):
        for program in (PROGRAM, built("clang -O2 -g -fomit-frame-pointer -no-pie")):
            self.command("strip", "-o", "app", program)
            frames = self.trace(*self.options(), "./app")[1:5]
            addresses = [re.search(r"/app\+(0x\w+)", frame)[1] for frame in frames]
            found = self.command("addr2line", "-f", "-e", program, *addresses).stdout.split("\n")
            self.assertEqual([found[0], *found[4:8:2]], ["leaf", "outer", "main"])

    def test_debuglink(self):
        for command, debug in (("gcc -O1 -g -Wl,--build-id=none", "app.dbg"),
                               ("gcc -O1 -g -static", ".debug/app")):
            self.split(built(command), debug)
            self.assert_whole(self.only("./app"), [*PATH, "main"])

    def test_debuginfo_of_another_build_is_refused(self):
        for command in ("gcc -O1 -g -Wl,--build-id=none", "gcc -O1 -g -static"):
            self.split(built(command))
            shutil.copy(PROGRAM, self.dir / "app.dbg")
            self.assertEqual(names(self.only("./app"))[:4], 4 * ["?"])
            self.assertEqual(self.done.stderr.count("app.dbg does not match"), 1)

    def test_a_fifo_is_not_opened(self):
        self.split()
        os.remove(self.dir / "app.dbg")
        os.mkfifo(self.dir / "app.dbg")
        self.assertEqual(names(self.only("./app"))[:4], 4 * ["?"])

    @support.needs_shared_libraries
    def test_debuginfod(self):
        build_id = re.search(r"Build ID: (\w+)", self.command("readelf", "-n", PROGRAM).stdout)[1]
        (self.dir / "server/buildid" / build_id).mkdir(parents=True)
        shutil.copy(PROGRAM, self.dir / "server/buildid" / build_id / "debuginfo")
        self.command("strip", "-o", "app", PROGRAM)
        environment = {**os.environ, "DEBUGINFOD_URLS": f"file://{self.dir}/server",
                       "DEBUGINFOD_CACHE_PATH": str(self.dir / "cache")}
        self.assert_whole(self.only("./app", env=environment), [*PATH, "main"])
        del environment["DEBUGINFOD_URLS"]
        self.assertEqual(names(self.only("./app", env=environment))[0], "?")

    def test_minidebuginfo(self):
        self.command("objcopy", "--only-keep-debug", PROGRAM, "mini")
        self.command("strip", "--strip-debug", "mini")
        self.command("xz", "mini")
        self.command("objcopy", "--strip-all", "--add-section=.gnu_debugdata=mini.xz",
                     PROGRAM, "app")
        self.assert_whole(self.only("./app"), STRIPPED_PATH)

    @unittest.skipUnless(shutil.which("dwz"), "needs dwz")
    def test_dwz(self):
        for name in ("app", "twin"):
            shutil.copy(PROGRAM, self.dir / name)
        self.command("dwz", "-m", "common", "-r", "app", "twin")
        self.assert_whole(self.only("./app"), [*PATH, "main"])
        os.remove(self.dir / "common")
        os.mkfifo(self.dir / "common")
        self.assert_whole(self.only("./app"), STRIPPED_PATH)
        self.assertIn("dwz", self.done.stderr)

    @support.needs_shared_libraries
    def test_zstd_is_read_where_libelf_has_it(self):
        """Both the system's elfutils and the newest are tried."""
        program = built("clang -O2 -gdwarf-5 -gpubnames")
        if self.command("objcopy", "--compress-debug-sections=zstd", program, "app",
                        status=None).returncode:
            self.skipTest("objcopy lacks zstd")
        self.assertRegex(self.command("readelf", "-SW", "app").stdout, r"\.debug_names .* C ")
        for directory in ("", str(support.CACHE / "elfutils/lib")):
            environment = {**os.environ, "LD_LIBRARY_PATH": directory}
            libelf = re.search(r"libelf\S* => (\S+)",
                               self.command("ldd", support.TRACE, env=environment).stdout)[1]
            has_zstd = "libzstd" in self.command("ldd", libelf).stdout
            line = self.only("./app", env=environment)
            self.assert_whole(line, [*PATH, "main"] if has_zstd else STRIPPED_PATH)
            self.assertEqual("zstd" in self.done.stderr, not has_zstd)

    def test_debuginfo_with_an_endless_string_is_refused(self):
        (self.dir / "strings").write_text("no end")
        self.command("objcopy", "--update-section", ".debug_str=strings", PROGRAM, "app")
        self.assert_whole(self.only("./app"), STRIPPED_PATH)
        self.assertIn("last string has no end", self.done.stderr)

    def test_cpp(self):
        program = built("g++ -xc++ -O1 -g", """
            extern "C" int getppid();
            namespace app {
            template <class T> struct Box {
                __attribute__((always_inline)) int peek() { return getppid() + 1; }
                __attribute__((noinline)) int open(T) { return peek() + 1; }
            };
            }
            int main() { return app::Box<long>().open(1) == 0; }""")
        self.assert_whole(self.only(program), [
            "getppid", "app::Box<long>::peek (inlined)", "app::Box<long>::open", "main"])

    def test_rust_names(self):
        self.command("objcopy", "--redefine-sym", "outer=_ZN3app5parse17h0123456789abcdefE",
                     "--redefine-sym", "middle=_RNvNtCs1234_3app5lexer4next", PROGRAM, "app")
        self.assertEqual(names(self.only("./app"))[2:4], ["app::lexer::next", "app::parse"])

    def test_a_name_cannot_reach_the_terminal(self):
        self.command("objcopy", "--redefine-sym", "outer=\x1b[2Jouter", PROGRAM, "app")
        self.assertRegex(self.trace(*self.options(), "./app")[4], r"^ +\\\w+\[2Jouter ")

    def test_a_damaged_library_costs_only_its_own_names(self):
        intact = library("first").read_bytes()
        table = struct.unpack_from("<Q", intact, 40)[0]
        randomness = random.Random(1)
        damaged = [intact[:table], intact[:table] + randomness.randbytes(len(intact) - table)]
        for _ in range(10):
            copy = bytearray(intact)
            for _ in range(40):
                copy[randomness.randrange(table, len(copy))] = randomness.choice([0, 0x7f, 0xff])
            damaged.append(copy)
        words = []
        for number, contents in enumerate(damaged):
            # The same build id would let the first one speak for all.
            (self.dir / f"{number}.so").write_bytes(bytes(contents) + number * b"\0")
            words += [f"./{number}.so", "first"]
        lines = self.calls(PROGRAM, "load", *words)
        self.assertEqual([names(line)[:4] + names(line)[5:] for line in lines],
                         len(damaged) * [[*PATH, "load", "main"]])


@support.needs_root
class LostMappings(StackCase):
    def words(self):
        return [support.program("swaps_library"), library("first"), library("other")]

    def assert_first_is_named_once(self, lines):
        self.assertEqual({line["type"] for line in lines}, {"syscall"})
        self.assertEqual(["first" in names(line) for line in lines],
                         [True] + (len(lines) - 1) * [False])
        self.assertEqual(names(lines[1]), ["syscall", "make_call"])
        self.assertTrue(lines[1]["stack_truncated"])

    def test_they_are_read_anew_and_are_no_lost_calls(self):
        for self.backend in ("bpf", "perf"):
            output, done = self.dir / f"{self.backend}.json", self.dir / self.backend
            weft = self.start(support.TRACE, "-o", output, "--format", "json",
                              *self.options("getpgid"), *self.words(), done, stderr=subprocess.PIPE)
            support.wait_until(lambda: output.exists() and '"other"' in output.read_text(), "a name")
            done.touch()
            self.assertEqual(weft.communicate()[1].count("lost"), 1)
            lines = [json.loads(text) for text in output.read_text().splitlines()[1:]]
            self.assert_first_is_named_once(lines)

    def test_in_a_recording(self):
        self.command(support.WEFT, "record", "-o", "out", "-e", "getpgid/max-stack=9/", *self.words())
        self.assert_first_is_named_once(self.trace_json("-i", "out"))

    @unittest.skipUnless(shutil.which("perf"), "needs perf")
    def test_in_a_file_of_perf(self):
        self.command("unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"',
                     "-", "perf", "record", "-N", "-o", "out", "-m", "64", "--call-graph", "dwarf",
                     "-e", "raw_syscalls:sys_enter", "--filter",
                     f"id == {121 if platform.machine() == 'x86_64' else 155}", *self.words())
        text = self.command(support.WEFT, "script", "-i", "out").stdout
        self.assertEqual(text.count(" first"), 1)
        self.assertGreater(text.count(" make_call"), 1)


@support.needs_root
class Kernel(StackCase):
    def test_syscall_graph_has_no_frames_of_the_tracer(self):
        for self.backend in ("perf", "bpf"):
            line = self.only("--kernel-syscall-graph", PROGRAM)
            kernel = [frame.get("symbol", "?") for frame in line["stack"] if frame.get("kernel")]
            if "kptr_restrict" in self.done.stderr:
                self.skipTest("kernel addresses are hidden")
            self.assertRegex(kernel[-1], "entry_SYSCALL|el0t_64_sync")
            self.assertNotRegex(" ".join(kernel), r"bpf|perf_|traceiter|trace_syscall|\?")
            self.assertEqual(names(line)[len(kernel):], [*PATH, "main"])

    def test_tracepoint(self):
        (line,) = self.trace_json("-e", "sched:sched_process_fork/max-stack=32/",
                                  PROGRAM, "exec", "/bin/true")
        self.assertEqual(names(line)[0], "kernel_clone")
        self.assertEqual(names(line)[-1], "main")
