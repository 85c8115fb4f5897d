"""Each folder includes only what docs/architecture.md allows it."""

import re
import unittest

from support import ROOT


def allowed_includes():
    """The table of folders: each one's name, and those in its last column."""
    rows = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.M)
    return {folder: set(re.findall(r"`(\w+)`", used)) for folder, used in rows}


def includes(folder):
    """Pairs of a file and a header of weft's that it includes."""
    return [(path.relative_to(ROOT), header) for top in ("src", "include")
            for path in (ROOT / top / folder).rglob("*.[ch]")
            for header in re.findall(r'^#include "(\w+/.*)"', path.read_text(), re.M)
            if not (path.parent / header).exists()]


class Layout(unittest.TestCase):
    def test_every_folder_is_in_the_table(self):
        self.assertEqual(set(allowed_includes()),
                         {path.name for path in (ROOT / "src").iterdir() if path.is_dir()})

    def test_a_folder_includes_exactly_what_its_row_names(self):
        for folder, allowed in allowed_includes().items():
            with self.subTest(folder):
                used = {header.split("/")[0] for _, header in includes(folder)}
                self.assertEqual(used - {folder, "base", "record"}, allowed)

    def test_includes_point_one_way(self):
        above = set()
        for folder, allowed in allowed_includes().items():
            self.assertLessEqual(allowed, above, folder)
            above.add(folder)

    def test_a_header_beside_the_sources_is_private(self):
        self.assertEqual([f"{path} includes {header}" for folder in allowed_includes()
                          for path, header in includes(folder)
                          if (ROOT / "src" / header).exists()
                          and (path.parts[0] == "include" or not header.startswith(folder + "/"))], [])


class Words(unittest.TestCase):
    def test_each_type_name_means_one_thing(self):
        """The BPF programs declare the kernel's own types under the kernel's names."""
        places = {}
        for path in [*(ROOT / "src").rglob("*.[ch]"), *(ROOT / "include").rglob("*.h")]:
            if path != ROOT / "src/source/bpf/kernel/types.h":
                for name in re.findall(r"^(?:static const )?(?:struct|enum|union) (\w+) \{",
                                       path.read_text(), re.M):
                    places.setdefault(name, []).append(path.name)
        self.assertIn("record", places)
        self.assertEqual({name: files for name, files in places.items() if len(files) > 1}, {})


# Names of syscalls that are also weft's own words: commands, columns, keys and kinds of file.
ORDINARY_WORDS = ("bpf", "exit", "personality", "pipe", "ptrace", "signal", "socket", "stat", "time")
EXCEPTIONS = {
    "ipc": ({"namespaces.c", "inspection.c"}, "a kind of namespace"),
    "eventfd": ({"strace_qualifiers.c"}, "a kind of descriptor"),
    "signalfd": ({"strace_qualifiers.c"}, "a kind of descriptor"),
    "getppid": ({"feature_checks.c"}, "weft makes this call itself, to try each backend"),
    "read": ({"strace_options.c", "strace_qualifiers.c", "lookup.c"}, "strace's option --read, and the verb"),
    "write": ({"strace_options.c", "strace_qualifiers.c", "lookup.c"}, "strace's option --write, and the verb"),
    "access": ({"notes.c"}, "a key of a note"),
    "link": ({"notes.c"}, "a kind of note"),
    "mount": ({"notes.c"}, "a kind of note"),
    "seccomp": ({"notes.c", "feature_checks.c"}, "a kind of note"),
    "statx": ({"feature_checks.c"}, "the call whose functions the doctor hooks"),
    "futex": ({"report.c"}, "a kind of wait"),
    "idle": ({"report.c"}, "a state of a thread"),
    "nice": ({"scheduling.c"}, "a thread's setting"),
    "tee": ({"feedback.c"}, "the program"),
    "execve": ({"strace_options.c"}, "the value of strace's -b"),
    "uprobe": ({"selector.c"}, "the kind of event"),
    "uretprobe": ({"selector.c"}, "the kind of event"),
}


class Roles(unittest.TestCase):
    maxDiff = None

    def test_no_c_file_names_a_syscall(self):
        """What a call does is a role in its description: see beautifiers/README.md."""
        names = {name for path in (ROOT / "beautifiers").glob("*.desc")
                 for name in re.findall(r"^syscall (\w+)", path.read_text(), re.M)}
        found = {}
        for path in [*(ROOT / "src").rglob("*.[ch]"), *(ROOT / "include").rglob("*.h")]:
            code = re.sub(r"/\*.*?\*/|'(\\.|[^'\\])'", "", path.read_text(), flags=re.S)
            words = {text.strip("*") for text in re.findall(r'"((?:\\.|[^"\\\n])*)"', code)}
            # syscall(SYS_x, ...) makes a call of weft's own.
            words |= set(re.findall(r"(?<!syscall\()\b(?:SYS|__NR)_([a-z]\w*)", code))
            for word in words & names - set(ORDINARY_WORDS):
                found.setdefault(word, set()).add(path.name)
        self.assertEqual(found, {word: files for word, (files, _) in EXCEPTIONS.items()})
