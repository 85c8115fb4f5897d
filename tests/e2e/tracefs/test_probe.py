"""`weft probe` on programs of the tests' own: names, listings, tracefs, and bad input."""

import functools
import http.server
import os
import pathlib
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import unittest

import support
from support.probes import (PROGRAMS, in_tracefs, installed, marked_line, own_group, parse_layout)

SOURCE = PROGRAMS / "probed.c"
NAMES = PROGRAMS / "probed_names"
BUILT = pathlib.Path(tempfile.mkdtemp())
APP = BUILT / "app"
needs_x86 = unittest.skipUnless(platform.machine() == "x86_64", "needs x86-64")


def needs(tool):
    return unittest.skipUnless(shutil.which(tool), f"needs {tool}")


def setUpModule():
    unittest.addModuleCleanup(shutil.rmtree, BUILT)
    for words in (["gcc", "-O2", SOURCE, "-o", "app"],
                  ["gcc", "-O2", "-shared", "-fPIC", NAMES / "library.c", "-o", "libdemo.so.1",
                   f"-Wl,--version-script={NAMES}/library.map"],
                  ["gcc", "-O2", NAMES / "main.c", NAMES / "other.c", BUILT / "libdemo.so.1",
                   "-o", "names"],
                  ["g++", "-O1", NAMES / "classes.cc", "-o", "classes"]):
        subprocess.run([*words, "-g"], cwd=BUILT, check=True)


class Case(support.Case):
    def probe(self, *words, binary=APP, **options):
        return self.weft("probe", "-x", binary, *words, **options).stdout

    def refusal(self, *words, binary=APP, status=1):
        done = self.weft("probe", "-x", binary, *words, status=status)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def places(self, point, *words, binary=APP):
        """{event: offset in the file}"""
        lines = self.probe("-D", point, *words, binary=binary)
        return {name: int(offset, 16) for name, offset in re.findall(r"/(\w+) \S+:(\w+)", lines)}

    def symbols(self, binary):
        """(name, address), which in these files is also the offset."""
        rows = map(str.split, self.command("nm", "--defined-only", binary).stdout.splitlines())
        return [(name, int(address, 16)) for address, _, name in rows]

    def hits(self, binary, *words):
        """(event, values...) for each hit."""
        return [(item["name"], *(value for name, value in item["args"].items()
                                 if not name.startswith("__probe")))
                for item in self.trace_json(*words, binary) if item["type"] == "event"]

    def uprobes(self, binary, *probes, file=None):
        selectors = [f"-euprobe:{file or binary}:{probe}" for probe in probes]
        return [(name.removeprefix("uprobe:"), *values)
                for name, *values in self.hits(binary, *selectors)]


class Points(Case):
    def test_events_have_perfs_names(self):
        for point, expected in {"locals": "p:probe_app/locals", "locals:7": "p:probe_app/locals_L7",
                                "locals%return": "r:probe_app/locals__return",
                                "mine=locals:7": "p:probe_app/mine", "a:b=locals": "p:a/b",
                                f"probed.c:{marked_line(SOURCE, 'LAST')}": "p:probe_app/locals",
                                f"{dict(self.symbols(APP))['locals']:#x}%return":
                                    "r:probe_app/locals__return",
                                "%demo:step": "p:sdt_demo/step", "sdt_demo:st*": "p:sdt_demo/step",
                                }.items():
            self.assertEqual(self.probe("-D", point).split()[0], expected)

    def test_globs_inlines_and_the_limit(self):
        symbols = dict(self.symbols(APP))
        self.assertEqual(self.places("[ms]*rs"), {"members": symbols["members"],
                                                     "scalars": symbols["scalars"]})
        self.assertEqual(list(self.places("twice")), ["twice", "twice_1"])
        self.assertEqual(list(self.places("tw*")), ["twice", "twice_1"])
        self.assertIn("only inlined", self.refusal("-D", "twice", "--no-inlines"))
        self.assertIn("no return to probe", self.refusal("-D", "twice%return"))
        self.assertIn("more than 1 places", self.refusal("-D", "twice", "--max-probes", "1"))

    @needs_x86
    @support.needs_root
    def test_a_go_function_that_starts_over_is_reported_once(self):
        self.command("gcc", NAMES / "restarted.c", "-o", "app")
        self.assertEqual(self.uprobes("./app", "grown"), [("grown",)])
        self.assertEqual(self.uprobes("./app", "grown+0"), [("grown",), ("grown",)])

    @support.needs_root
    def test_numbered_arguments_need_no_debuginfo(self):
        (self.dir / "a.c").write_text("int f(int n, char *s) { return 0; }"
                                      "int main(void) { char s[] = \"two\"; return f(-1, s); }")
        self.command("gcc", "a.c", "-o", "app")
        self.assertEqual(self.uprobes("./app", "f $arg1:s32 $arg2:string"), [("f", -1, "two")])

    @support.needs_root
    def test_other_tracers_spellings_get_a_hint(self):
        for selector, hint in (("kretprobe:vfs_read retval", "'kprobe:vfs_read%return $retval'"),
                               (f"uprobe:{APP}:zzzzzz", "'weft probe -F' lists"),
                               (f"uprobe:{APP}:members %rdi", "registers are %ax, %di")):
            self.assertIn(hint, self.weft("trace", "-e", selector, "true", status=125).stderr)

    def test_a_result_that_may_have_been_dropped_gets_a_notice(self):
        (self.dir / "a.c").write_text("int puts(const char *);"
                                      "__attribute__((noinline)) static int f(char *s)"
                                      "{ return puts(s) * 7; }"
                                      "int main(int n, char **v) { f(v[0]); return n; }")
        self.command("gcc", "-O2", "-g", "a.c", "-o", "app")
        for point, warns in ("f%return", True), ("main%return", False):
            done = self.weft("probe", "-x", "./app", "-D", f"{point} $retval")
            self.assertEqual("$retval is meaningless" in done.stderr, warns)

    def test_clones_are_entries_and_cold_parts_are_not(self):
        symbols = dict(self.symbols(BUILT / "names"))
        clone = next(name for name in symbols if name.startswith("cloned."))
        shutil.copy(BUILT / "names", self.dir / "bare")
        self.command("strip", "--strip-debug", "bare")
        for binary in BUILT / "names", self.dir / "bare":
            self.assertEqual(self.places("cloned", binary=binary), {"cloned": symbols[clone]})
            self.assertEqual(self.places("guard*", binary=binary), {"guarded": symbols["guarded"]})
            if "guarded.cold" in symbols:
                self.assertEqual(self.places("guarded.cold", binary=binary),
                                 {"guarded": symbols["guarded.cold"]})

    @support.needs_root
    def test_static_functions_clones_and_foreign_globals(self):
        self.assertEqual(self.uprobes(BUILT / "names", "helper $params", "cloned fixed varying",
                                      "only=helper@other.c left", "area in_other_file"),
                         [("helper", 1), *self.either(("helper_1", 101), ("only", 101)),
                          ("cloned", 9, 21), ("area", 77)])

    def either(self, first, second):
        """Two probes on one instruction fire in an order of the kernel's choosing."""
        trace = (self.dir / "trace.out").read_text()
        return sorted([first, second], key=lambda hit: trace.index(f':{hit[0]}"'))

    @support.needs_root
    @needs_x86
    def test_versions_and_indirect_functions(self):
        library = BUILT / "libdemo.so.1"
        symbols = dict(self.symbols(library))
        self.command("strip", library, "-o", "libdemo.so.1")
        for binary in library, self.dir / "libdemo.so.1":
            for point, name in [("convert", "new"), ("convert@DEMO_1", "old"),
                                (r"convert\@\@DEMO_2", "new")]:
                self.assertEqual(self.places(point, binary=binary),
                                 {"convert": symbols[f"convert_{name}"]})
            self.assertCountEqual(self.places("choose", binary=binary).values(),
                                  [symbols["choose_slow"], symbols["choose_fast"]])
        self.assertIn("p:probe_libdemo/", self.probe("-D", "convert", binary=library))
        hits = self.uprobes(BUILT / "names", "convert value", "choose value", file=library)
        self.assertEqual([value for _, value in hits], [31, 41])

    @support.needs_root
    def test_cxx_names(self):
        self.assertEqual(
            self.uprobes(BUILT / "classes", "app::parser::feed(int) token this->identity",
                         "text=parser::feed(char const*) text this->depth",
                         "call=app::parser::operator() amount", "app::larger left"),
            [("feed", 2, 41), ("text", "a", 3), ("call", 6), *self.larger()])
        self.assertEqual(len(self.places("feed", binary=BUILT / "classes")), 3)
        self.assertEqual(len(self.places("larger<long>", binary=BUILT / "classes")), 1)
        self.assertEqual(list(self.places("_Z4feedi", binary=BUILT / "classes")), ["_Z4feedi"])
        self.assertEqual(self.probe("-F", "app::p*", binary=BUILT / "classes"),
                         "app::parser::feed\napp::parser::operator()\n")

    def larger(self):
        places = self.places("app::larger", binary=BUILT / "classes")
        by_offset = {offset: name for name, offset in places.items()}
        return [(by_offset[self.places(f"larger<{kind}>", binary=BUILT / "classes")["larger"]],
                 left) for kind, left in (("int", 1), ("long", 2))]

    @support.needs_root
    def test_methods(self):
        hits = self.hits(BUILT / "names", "--methods", "box", "-x", BUILT / "names")
        self.assertEqual([hit[0] for hit in hits], ["uprobe:guarded", "uprobe:area"])
        self.assertEqual(hits[1][1:], (2, hits[0][1]))
        done = self.command(support.TRACE, "--methods", "struct box", "-x", BUILT / "names",
                            "--max-probes", "1", "true", status=125)
        self.assertIn("give --max-probes 2", done.stderr)


class Listings(Case):
    def test_lines_are_numbered_where_they_can_be_probed(self):
        header, *lines = self.probe("--line", "locals").rstrip().split("\n")
        self.assertEqual(header, f"<locals@{SOURCE}:0>")
        self.assertEqual(lines[-1], "         }")
        for number, line in enumerate(lines):
            done = self.weft("probe", "-x", APP, "-D", f"locals:{number}", status=None)
            self.assertEqual(line[:7].strip(), "" if done.returncode else str(number))
        for ending in "7-8", "7+2":
            self.assertEqual(self.probe("-L", f"locals:{ending}").split("\n")[1:-2], lines[7:9])
        loop = marked_line(SOURCE, "LOOP")
        self.assertRegex(self.probe("-L", f"probed.c:{loop}+1"), rf"\n +{loop} .*LOOP \*/\n\n$")

    def test_moved_source_with_windows_line_ends_and_escapes(self):
        text = SOURCE.read_text().replace("LOOP", "\x1b[2J").replace("\n", "\r\n")
        (self.dir / "programs").mkdir()
        (self.dir / "programs/probed.c").write_bytes(text.encode())
        self.assertRegex(self.probe("-s", ".", "-L", "locals:7+1"), r"\\(33|x1b)\[2J \*/\n\n$")
        self.assertIn("with -s DIR", self.refusal("-s", "/nowhere", "-L", "locals"))
        (self.dir / "programs/probed.c").write_text("short\n")
        for words in ["-L", "locals"], ["-D", "locals;*LOOP*"]:
            self.assertIn("another version", self.refusal("-s", ".", *words))

    def test_source_lines_are_counted_as_the_compiler_counts_them(self):
        (self.dir / "a.c").write_bytes(b"\xef\xbb\xbfint main(int n)\r{ /* \0 */\r\n"
                                       b"    n *= 3;\r    return n;\n}")
        self.command("gcc", "-w", "-g", "a.c", "-o", "app")
        for pattern, line in ("intmain*", 1), ("n*=3;", 3), ("returnn;", 4), ("}", 5):
            self.assertEqual(self.places(f"a.c;{pattern}", binary="./app"),
                             self.places(f"a.c:{line}", binary="./app"))

    def test_without_the_source_the_lines_with_code_are_named(self):
        for lines in "locals", "locals:5-9":
            numbers = re.findall(r"(?m)^ {1,6}(\d+)  ", self.probe("-L", lines))
            self.assertIn(f"The lines that have code are {' '.join(numbers)}\n",
                          self.refusal("-s", "/nowhere", "-L", lines))

    def test_a_library_without_its_version(self):
        self.assertEqual(self.probe("-D", "malloc", binary="libc"),
                         self.probe("-D", "malloc", binary="libc.so.6"))

    def test_variables(self):
        self.assertEqual(self.probe("--vars", "members"),
                         "Available variables at members\n\t@<members+0>\n\t\tstruct node*\tnode\n")
        self.assertEqual(self.probe("-V", "members", "--externs", "--filter", "sh* | total")
                         .split("\n")[2:-1], ["\t\tlong int\ttotal", "\t\tstruct node\tshared"])
        self.assertRegex(self.probe("-V", "locals:7", "--range"),
                         r"\[VAL\]\tlong int\tstep\t@<locals\+\[\d+-\d+")
        self.assertIn("\t\tint\t$retval\n", self.probe("-V", "scalars%return"))

    def test_functions(self):
        self.assertEqual(self.probe("-F", "m* & !main"), "marked\nmembers\n")
        self.assertEqual(self.probe("--funcs", "--filter", "%*"), "%sdt_demo:step\n")
        self.assertNotIn("_start", self.probe("-F"))

    def test_bases_out_of_order_and_an_indented_method(self):
        self.command("g++", "-g", NAMES / "reordered.cc", "-o", "app")
        members, totals = parse_layout(self.probe("--layout", "both", binary="./app"))
        self.assertEqual(([offset for offset, *_ in members], totals["holes"]),
                         (["0", "8", "16"], 0))
        self.assertRegex(self.probe("-L", "answer", binary="./app"), r"return 42;\n +3 +}\n\n$")

    @needs("pahole")
    def test_layout_agrees_with_pahole(self):
        self.command("clang", "-gdwarf-4", SOURCE, "-o", "old")
        for binary, name in (APP, "node"), (APP, "pair"), ("old", "node"), ("old", "large"):
            self.assertEqual(parse_layout(self.probe("--layout", name, binary=binary)),
                             parse_layout(self.command("pahole", "-C", name, binary).stdout))
        btf = "/sys/kernel/btf/vmlinux"
        for name in "sock", "sk_buff", "page", "perf_event_attr", "file":
            theirs = self.command("pahole", "-F", "btf", "-C", name, btf).stdout
            self.assertEqual(parse_layout(self.weft("probe", "--layout", name).stdout),
                             parse_layout(theirs), name)

    @unittest.skipUnless(os.path.exists("/sys/kernel/btf/vmlinux"), "needs BTF")
    def test_kernel_parameters_without_debuginfo(self):
        self.assertEqual(self.weft("probe", "-V", "tcp_sendmsg").stdout.split("\n")[2:-1],
                         ["\t\tsize_t\tsize", "\t\tstruct msghdr*\tmsg", "\t\tstruct sock*\tsk"])


class Debuginfo(Case):
    def split(self):
        self.command("objcopy", "--only-keep-debug", APP, "app.debug")
        self.command("strip", APP, "-o", "app")
        identity = re.search(r"Build ID: (\w+)", self.command("readelf", "-n", APP).stdout)[1]
        return identity

    def assert_found(self, *words, **options):
        probe = "members node->next->name:string total"
        self.assertEqual(self.probe("-D", probe, *words, binary="./app", **options).split(":")[2:],
                         self.probe("-D", probe).split(":")[2:])

    def test_debuglink_and_its_mismatch(self):
        self.split()
        os.rename(self.dir / "app.debug", self.dir / "linked")
        self.assertRegex(self.refusal("-D", "members node", binary="app"), "debuginfo.*-g")
        self.command("objcopy", "--add-gnu-debuglink=linked", "app")
        self.assert_found()
        self.command("objcopy", "--only-keep-debug", BUILT / "names", "linked")
        self.assertRegex(self.refusal("-D", "members node", binary="app"), "linked.*build")

    @needs("dpkg")
    def test_missing_split_dwarf_is_named_as_the_cause(self):
        self.command("gcc", "-g", "-gsplit-dwarf", "-O2", SOURCE, "-o", "split")
        self.assertEqual(self.probe("--layout", "node", binary="./split"), self.probe("--layout", "node"))
        (self.dir / "split-probed.dwo").unlink()
        for words in (["-V", "members"], ["-L", "members"], ["-D", "probed.c:60"],
                      ["-D", "twice"], ["--layout", "node"]):
            self.assertIn("split-probed.dwo", self.refusal(*words, binary="./split"))

    def test_the_package_is_named(self):
        done = self.weft("probe", "-x", "ls", "-L", "main", env={"PATH": "/usr/bin"}, status=None)
        if "found no debuginfo" not in done.stderr:
            self.skipTest("ls has debuginfo here")
        self.assertIn("coreutils-dbgsym", done.stderr)

    def test_build_id_under_symfs(self):
        identity = self.split()
        os.renames(self.dir / "app.debug",
                   self.dir / f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
        self.assert_found("--symfs", "root")

    @support.needs_shared_libraries
    def test_debuginfod(self):
        identity = self.split()
        os.renames(self.dir / "app.debug", self.dir / f"served/buildid/{identity}/debuginfo")
        handler = type("Quiet", (http.server.SimpleHTTPRequestHandler,),
                       {"log_message": lambda *_: None})
        server = http.server.HTTPServer(("127.0.0.1", 0),
                                        functools.partial(handler, directory=self.dir / "served"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.assert_found(env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                               "DEBUGINFOD_CACHE_PATH": str(self.dir / "cache")})

    @needs("dwz")
    def test_dwz(self):
        for name in "app", "twin":
            shutil.copy(APP, self.dir / name)
        self.command("dwz", "-m", self.dir / "common.debug", "app", "twin")
        self.assert_found()
        self.assertEqual(self.probe("--layout", "node", binary="app"),
                         self.probe("--layout", "node"))
        self.assertEqual(self.places("twice:2", binary="app"), self.places("twice:2"))


class BadInput(Case):
    def test_each_mistake_has_its_message(self):
        for probe, message in {
            "locals:10": "locals:10 has no code; the nearest .* locals:8, locals:12",
            "locals:17 step": r"'step' is out of scope at locals:17.* available at locals:\d",
            "locals:17 sun": "no variable 'sun' .* did you mean 'sum'",
            "scalars:5 tiny": r"'tiny' is optimised out .* available at scalars:0",
            "by_value ratio": "floating-point register",
            "membres": "no function 'membres' .* did you mean 'members'",
            "total": "total is data",
            "members@main.c": "not defined in main.c",
            "probd.c:10": "did you mean 'probed.c'",
            "members node->nmae": "struct node has no member 'nmae'; did you mean 'name'",
            "twice input->x": r"no known members\n  at \w+\+\d+, which is one of the 2 places",
            "members node.tag": "write node->tag",
            "members node->inner->cells": r"write node->inner\.cells",
            "members node->inner": "is a struct",
            "members node->inner.cells[3]": "has 3 elements",
            "members node->number:string": "no string",
            "members node:strnig": "did you mean 'string'",
            "members *node": r"a\[0\] for \*a",
            "members $retval": "add %return",
            "members%return node": "gone when the function returns",
            "members%return retval": r"the result is \$retval",
            "locals:7 $arg1": "at a function's entry",
            "members $arg9": "passes in a register",
            "members%retrun": "did you mean '%return'",
            "_start%return": "would corrupt the stack",
            "members totl": "did you mean 'total'",
            "members+100000": "past the end",
            "0x1000+4": "an address takes no line",
            "members:1+4": "not a line number",
            "my-event=members": "cannot name an event",
            "%demo:stpe": "did you mean 'demo:step'",
            "%demo:step arg4": "has 3 arguments",
            "locals;nothing": "no line with code matches",
            " ": "the probe is empty",
            "\ufeffmembers": r"invisible character \(U\+FEFF\)",
            "members node\u2192tag": "type -> in its place",
            "'members node'": "quotes",
            "scalars all=$params": "takes no name and no type",
            "scalars%return $retval->x": "is int, which has no known members",
            "members node->tag[1]": "is char, not an array or a pointer",
            "members node->callback[1]": r"size is unknown; read it as \+OFFSET",
            "members node->zzzzzz": "'weft probe --layout' lists its members",
            "scalars " + " ".join(f"a{n}=word" for n in range(129)): "at most 128 arguments",
            "%demo:zzzzzz": r"-F %\*' lists them",
            "scalars@V1": "has no version V1",
            "0x99999999": "has no code at 0x99999999",
        }.items():
            with self.subTest(probe):
                self.assertRegex(self.refusal("-D", probe), message)
        self.assertIn("did you mean 'node'", self.refusal("--layout", "nod"))
        self.assertIn("cannot read the filter", self.refusal("-F", "(a"))

    def test_mistakes_in_listings(self):
        for words, message in [(["-L", "probed.c:9999"], "starts past the last line"),
                               (["-V", "scalars word"], "takes a function or a line alone"),
                               (["--layout", "struct "], "the name of the struct is empty")]:
            self.assertIn(message, self.refusal(*words))

    def test_what_needs_debuginfo_says_so(self):
        self.command("strip", "--strip-debug", "-o", "bare", APP)
        for probe, what in ("scalars@probed.c", "@FILE"), ("members%return $retval->tag", "$retval"):
            self.assertRegex(self.refusal("-D", probe, binary="./bare"),
                             f"{re.escape(what)} needs debuginfo: .*build it with -g")

    def test_a_program_in_the_place_of_the_kernel_or_a_module(self):
        for words, message in [(["-D", "%demo:step"], "name the file with -x"),
                               (["-m", APP, "-D", "main"], "is not a kernel module")]:
            self.assertIn(message, self.weft("probe", *words, status=1).stderr)

    def test_usage(self):
        for words, message in [(["--add", "\u2018members", "node\u2019"], "typographic quote"),
                               (["members\u00a0node"], "typographic space"),
                               (["\u2013\u2013add", "members"], "typographic dash"),
                               (["-D", "members", "node"], "in quotes, as in 'members node'"),
                               (["-L", "main", "-V", "main"], "cannot be combined"),
                               (["--cache"], "not supported"), ([], "name a probe")]:
            self.assertIn(message, self.refusal(*words, status=2))

    def test_pasted_white_space_changes_nothing(self):
        self.assertEqual(self.probe("-D", " \tmembers \r\n  node->tag\ttotal \r\n"),
                         self.probe("-D", "members node->tag total"))

    def test_files_that_are_not_programs(self):
        os.mkfifo(self.dir / "fifo")
        (self.dir / "script").write_text("#!/bin/sh\n")
        (self.dir / "cut").write_bytes(APP.read_bytes()[:5000])
        for name in "fifo", "script", "cut", "absent":
            self.assertIn(name, self.refusal("-D", "members", binary=f"./{name}"))

    def test_return_probes_on_go_are_refused(self):
        (self.dir / "section").write_text("\xff Go buildinf:")
        self.command("objcopy", "--add-section", ".go.buildinfo=section", APP, "go")
        offset = self.places("members", binary="./go")["members"]
        for probe in "members%return", f"r:a/b {self.dir}/go:{offset:#x}":
            self.assertIn("Go program", self.refusal("-D", probe, binary="./go"))

    @needs_x86
    def test_only_the_starts_of_instructions_are_taken(self):
        listing = self.command("objdump", "--disassemble=members", "--no-show-raw-insn", APP).stdout
        starts = [int(address, 16) for address in re.findall(r"^ +(\w+):", listing, re.M)]
        for address in range(starts[0], starts[0] + 24):
            for probe in f"members+{address - starts[0]}", f"p:a/b {APP}:{address:#x}":
                done = self.weft("probe", "-x", APP, "-D", probe, status=int(address not in starts))
                self.assertEqual("inside an instruction" in done.stderr, address not in starts)


@support.needs_root
class Installed(Case):
    def setUp(self):
        super().setUp()
        self.group = self.enterContext(own_group())

    def events(self):
        return [line.split()[0].split("/")[1] for line in installed(f":{self.group}/")]

    def test_add_list_trace_and_delete(self):
        group = self.group
        self.assertIn(f"{group}:one", self.weft("probe", f"{group}:one=scalars", "word",
                                                "text:string", "-x", APP).stdout)
        self.probe("-a", f"{group}:two=locals:17", "-a", f"{group}:one_more=members%return")
        self.assertEqual(self.weft("probe", "-l", f"{group}:*").stdout.split("\n")[:-1], [
            f"  {group}:one (on scalars@{SOURCE} in {APP} with word text_string)",
            f"  {group}:two (on locals:17@{SOURCE} in {APP})",
            f"  {group}:one_more__return (on members%return@{SOURCE} in {APP})"])
        self.assertEqual(self.hits(APP, "-e", f"{group}:one"),
                         [(f"{group}:one", -490000, "label7")])
        self.weft("probe", "-n", "--del", f"{group}:*")
        self.assertEqual(self.weft("probe", "--del", f"{group}:one").stdout,
                         f"Removed event: {group}:one\n")
        self.assertEqual(self.events(), ["two", "one_more__return"])
        self.assertIn(f"did you mean '{group}:two'", self.refusal("--del", f"{group}:twa"))

    def test_names_are_not_reused(self):
        probe = f"{self.group}:same=members"
        self.assertIn("Would add", self.probe("-n", probe))
        self.assertEqual(self.events(), [])
        self.probe(probe)
        self.assertIn("already exists", self.refusal(probe))
        self.probe("-f", probe)
        self.assertEqual(self.events(), ["same", "same_1"])
        self.refusal("--del", f"{self.group}:*", "--add", f"{probe} mistake")
        self.assertEqual(self.events(), ["same", "same_1"])
        self.probe("--del", f"{self.group}:*", "--add", probe)
        self.assertEqual(self.events(), ["same"])

    def test_a_name_stands_for_every_place(self):
        name = f"{self.group}:twice"
        self.assertIn(f"weft trace -e {name}\n", self.probe(f"{name}=twice"))
        self.probe(f"{name}_2=members")
        self.probe("-f", f"{name}=twice")
        self.assertEqual(self.events(), ["twice", "twice_1", "twice_2", "twice_3", "twice_4"])
        self.weft("record", "-o", "all", "-e", f"{self.group}:*", APP)
        for selector, places in (name, ["", "_1"]), (f"{name}_1", ["_1"]), (f"{name}_3", ["_3", "_4"]):
            expected = {name + place for place in places}
            for output in (self.weft("trace", "-o", "-", "-e", selector, APP).stdout,
                           self.weft("trace", "-o", "-", "-i", "all", "-e", selector).stdout,
                           self.weft("stat", "-e", selector, APP).stderr,
                           self.weft("probe", "-l", selector).stdout,
                           self.weft("probe", "-n", "--del", selector).stdout):
                self.assertEqual(set(re.findall(rf"{name}\w*", output)), expected)
        self.weft("probe", "--del", name)
        self.assertEqual(self.events(), ["twice_2", "twice_3", "twice_4"])

    def test_a_new_probe_does_not_inherit_the_places_of_an_old_one(self):
        name = f"{self.group}:twice"
        self.probe(f"{name}=twice")
        self.weft("probe", "--del", f"{name} & !{name}_1")
        self.assertEqual({hit[0] for hit in self.hits(APP, "-e", name)}, {f"{name}_1"})
        self.probe(f"{name}=members")
        self.weft("probe", "--del", name)
        self.assertEqual(self.events(), ["twice_1"])

    def test_a_refusal_is_quoted_and_undoes_the_rest(self):
        message = self.refusal("-a", f"{self.group}:good=twice",
                               "-a", f"{self.group}:bad=main %xyz")
        self.assertRegex(message, r"error_log says:\n.*Invalid register name\n.*%xyz\n +\^")
        self.assertEqual(self.events(), [])

    def test_an_unnamed_raw_probe_has_two_names(self):
        offset = f"{self.places('locals')['locals']:#x}"
        with own_group() as group:
            self.weft("probe", "-a", f"p:{group}/ {APP}:{offset}")
            self.assertEqual([line.split()[0] for line in installed(group)], [f"p:{group}/p_app_{offset}"])
            hits = [self.hits(APP, "-e", f"{group}:{name}") for name in (f"p_app_{offset}", f"p_{offset}")]
            self.assertTrue(hits[0])
            self.assertEqual(len(hits[0]), len(hits[1]))
            self.weft("probe", "-d", f"{group}:p_{offset}")
            self.assertEqual(installed(group), [])

    def test_raw_definition(self):
        line = f"p:{self.group}/raw {APP}:{self.places('scalars')['scalars']:#018x} who=$comm"
        self.weft("probe", line)
        self.assertEqual(installed(self.group), [line])
        self.assertEqual(self.hits(APP, "-e", f"{self.group}:raw"), [(f"{self.group}:raw", "app")])

    def test_path_with_a_space(self):
        shutil.copy(APP, self.dir / "my app")
        self.assertEqual(self.uprobes("./my app", "addressed slot"), [("addressed", 67)])

    def test_a_killed_run_leaves_nothing_armed_and_is_swept(self):
        shutil.copy(APP, self.dir / "app")
        app = str(self.dir / "app")
        tracer = self.start(support.TRACE, "-o", "out", "-e", f"uprobe:{app}:members", "sh", "-c",
                            "echo; read line; ./app >out2", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        tracer.stdout.readline()
        self.assertEqual(len(self.uprobes(app, "scalars")), 1)
        (line,) = installed(app)
        self.assertRegex(line, rf"^p:weft_{tracer.pid}/members ")
        self.assertIn("in use", self.refusal("--del", f"weft_{tracer.pid}:*"))
        tracer.send_signal(signal.SIGKILL)
        tracer.wait()
        tracer.stdin.close()
        tracer.stdout.read()
        self.assertRegex(in_tracefs(f"grep -h {app} uprobe_profile || echo ' 0'"), r" 0\n")
        self.uprobes(app, "scalars")
        self.assertEqual(installed(app), [])

    def test_tracefs_is_not_mounted_for_anybody_else(self):
        script = ("umount -a -t tracefs,debugfs 2>/dev/null; "
                  f"{support.TRACE} -o out -e uprobe:{APP}:main cat /proc/self/mounts")
        self.assertNotIn("tracefs", self.command("unshare", "--mount", "sh", "-c", script).stdout)

    def test_without_privileges(self):
        shutil.copy(support.WEFT, self.dir)
        self.dir.chmod(0o755)
        done = self.command("./weft", "probe", "-l", user=65534, group=65534, status=1)
        self.assertIn("run as root", done.stderr)

    def test_kernel_without_kprobes(self):
        if "kprobe_events" in in_tracefs("ls"):
            self.skipTest("this kernel has kprobes")
        self.assertIn("CONFIG_KPROBE_EVENTS", self.weft("probe", "vfs_read", status=1).stderr)
