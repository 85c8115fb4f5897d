"""The values that probes fetch, against those that the program says it had."""

import platform
import re
import shutil
import unittest

import support
from support.probes import PROGRAMS, marked_line

SOURCE = PROGRAMS / "probed.c"
PROBES = [
    "scalars $params",
    "scalars%return result=$retval",
    "members node->tag node->inner.cells[2] node->inner.grid[1][2] node->small node->middle "
    "node->wide node->number node->bytes[1] node->label node->next->name "
    "far=node->next[0].inner.cells[1] total hidden global=shared.inner.grid[0][1]",
    "members%return $retval->inner.cells[1]",
    "by_value pair.first pair.second after",
    "on_stack large.values[3] after",
    "addressed slot",
    f"loop=probed.c:{marked_line(SOURCE, 'LOOP')} sum step",
    "shadow=locals;*SHADOW* seed",
    "twice input",
]


def printed(output):
    """The program's lines, as (event, {name: value})."""
    return [(words[0], dict(word.split("=") for word in words[1:]))
            for words in map(str.split, output.splitlines())]


def fetched(objects):
    """The trace's events in the same form, without the numbers of their places."""
    return [(re.sub(r"_\d+$", "", item["name"].split(":")[1]),
             {name: str(value) for name, value in item["args"].items()
              if not name.startswith("__probe")})
            for item in objects if item["type"] == "event"]


@support.needs_root
class Values(support.Case):
    def check(self, compiler, *flags):
        if not shutil.which(compiler):
            self.skipTest(f"needs {compiler}")
        self.command(compiler, *flags, SOURCE, "-o", "app")
        selectors = [f"-euprobe:./app:{probe}" for probe in PROBES]
        selectors.append("-eusdt:./app:demo:step arg1 arg2:string arg3")
        events = fetched(self.trace_json(*selectors, "./app", "11"))
        *expected, semaphore = printed(self.done.stdout)
        self.assertEqual(events, expected)
        self.assertEqual(semaphore, ("semaphore", {"value": "1"}))

    def test_fixed_address_and_no_frame_pointer(self):
        self.check("gcc", "-g", "-O1", "-no-pie", "-fomit-frame-pointer", "-fstack-protector-all")

    def test_split_dwarf(self):
        for compiler, version in ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("clang", "-gdwarf-5"):
            with self.subTest(compiler=compiler, version=version):
                self.check(compiler, "-O2", version, "-gsplit-dwarf")

    def test_statements_that_share_an_address_keep_their_own_values(self):
        for version in "-gdwarf-4", "-gdwarf-5":
            self.command("gcc", "-O2", version, "-gz", SOURCE, "-o", "app")
            probes = [f"{mark}=probed.c:{marked_line(SOURCE, mark)} chosen"
                      for mark in ("BEFORE", "AFTER")]
            before, after = (self.weft("probe", "-x", "app", "-D", probe).stdout.split()[1]
                             for probe in probes)
            self.assertEqual(before, after)
            selectors = [f"-euprobe:./app:{probe}" for probe in probes]
            self.assertCountEqual(fetched(self.trace_json(*selectors, "./app", "1")),
                                  [("BEFORE", {"chosen": "71"}), ("AFTER", {"chosen": "81"})])

    @unittest.skipUnless(platform.machine() == "x86_64", "needs x86-64")
    def test_32_bit_program(self):
        if self.command("gcc", "-m32", "-g", "-idirafter", "/usr/include/x86_64-linux-gnu", SOURCE,
                        "-o", "app", status=None).returncode:
            self.skipTest("needs a 32-bit compiler")
        events = fetched(self.trace_json("-euprobe:./app:addressed slot",
                                         "-euprobe:./app:by_value pair.second after", "./app", "1"))
        self.assertEqual(events, [("by_value", {"second": "21", "after": "31"}),
                                  ("addressed", {"slot": "61"})])


for _compiler in "gcc", "clang":
    for _level in "-O0", "-O2":
        for _version in "-gdwarf-4", "-gdwarf-5":
            _words = (_compiler, _level, _version)
            setattr(Values, "test_" + "".join(_words).replace("-", "_"),
                    lambda self, words=_words: self.check(*words))
