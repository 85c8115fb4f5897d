"""--pack, --diff, --globals and the list of wasteful structs, against the compiler and dwarves."""

import json
import os
import random
import re
import unittest

import jsonschema

import support

BTF = "/sys/kernel/btf/vmlinux"
SCHEMA = jsonschema.Draft202012Validator(json.loads((support.ROOT / "docs/json.schema.json").read_text()))
PRELUDE = """struct three { char c[3]; }; struct wide { long a; char b; }; typedef int aligned_int __attribute__((aligned(16)));
enum small { ONE }; struct __attribute__((packed)) tight { char a; long b; };
"""
MEMBERS = ["char {}", "short {}", "int {}", "long {}", "long long {}", "double {}", "long double {}", "char {}[5]",
           "short {}[3]", "void *{}", "int (*{})(int)", "struct three {}", "struct wide {}", "struct tight {}",
           "aligned_int {}", "enum small {}", "char {} __attribute__((aligned(8)))", "unsigned {}:3", "unsigned {}:20",
           "unsigned char {}:5", "unsigned long long {}:40", "short {}:9", "union {{ int {0}; char {0}b[6]; }}",
           "_Complex float {}"]
OLD = """struct grown { char a; long b; } g; struct same { int x; } s; struct gone { int x; } o;
struct retyped { int a; unsigned f : 3; union { int u; char v; }; } r; struct shuffled { int a, b; } h;
enum colour { RED, BLUE } c; typedef int handle; handle n; int table[10]; static int hidden = 3; __thread short own;
int grows(struct grown *p) { return p->a + hidden++; } int leaves(void) { return 1; } int stays(void) { return 2; }
int main(void) { return 0; }"""
NEW = (OLD.replace("long b; }", "long b; int more; }").replace("struct gone", "struct fresh")
       .replace("int a; unsigned f : 3", "unsigned a; unsigned f : 4").replace("int a, b;", "int b, a;")
       .replace("RED,", "RED, GREEN,").replace("typedef int", "typedef long")
       .replace("p->a +", "p->a * p->b + p->more / 7 +").replace("leaves", "arrives"))


def random_structs(rng, count):
    return {f"s{n}": [rng.choice(MEMBERS).format(f"m{i}") for i in range(rng.randint(1, 12))] +
            rng.choice([[], [], [], ["int tail[]"], ["char tail[]"]]) for n in range(count)}


class Case(support.Case):
    def build(self, name, source, *flags):
        (self.dir / "a.c").write_text(source)
        self.command(*(flags or ("gcc", "-O1")), "-w", "-g", "a.c", "-o", name)

    def probe(self, *words):
        return self.weft("probe", *words).stdout

    def objects(self, *words):
        objects = [json.loads(line) for line in self.probe("--format", "json", *words).splitlines()]
        for item in objects[:100]:
            SCHEMA.validate(item)
        return objects


class Packing(Case):
    def test_the_compiler_lays_the_result_out_as_shown(self):
        structs = random_structs(random.Random(1), 150)
        source = PRELUDE + "".join(f"struct {name} {{ {'; '.join(members)}; }} *p{name};"
                                   for name, members in structs.items())
        names = [word for name in structs for word in ("--layout", name)]
        for compiler in ("gcc",), ("clang",), ("gcc", "-m32"):
            with self.subTest(compiler):
                self.build("old.o", source, *compiler, "-c")
                packed = self.objects("-x", "old.o", "--pack", *names)
                shown = re.split(r"(?m)^(?=struct s\d+ \{)", self.probe("-x", "old.o", "--pack", *names))[1:]
                smaller = [(text, item) for text, item in zip(shown, packed, strict=True) if item["saved"]]
                self.build("new.o", PRELUDE + "".join(
                    f'{text} {item["name"]} *p{n}; _Static_assert(sizeof({item["name"]}) == {item["size"]}, "");'
                    for n, (text, item) in enumerate(smaller)), *compiler, "-c")
                self.assertEqual([item["members"] for item in self.objects(
                                      "-x", "new.o", *(f"--layout={item['name']}" for _, item in smaller))],
                                 [item["members"] for _, item in smaller])
                self.assertGreater(len(smaller), 50)
                for item, members in zip(packed, structs.values()):
                    self.assertEqual(len(item["members"]), len(members))
                    self.assertEqual(item["members"][-1]["name"] == "tail", "tail" in members[-1])

    def test_moves_savings_and_the_list(self):
        self.build("app", """struct loose { char a; long b[7]; char c; } l; struct tidy { long a; int b, c; } t;
            struct padded { long a; char b; } p; union either { int a; } u; int main(void) {}""")
        self.assertRegex(self.probe("-x", "app", "--layout", "loose", "--pack"),
                         r"};\n/\* move c after a \*/\n/\* saves 8 bytes of 72, and 1 cache line of 2 \*/\n$")
        self.assertIn("no other order is smaller", self.probe("-x", "app", "--pack", "--layout", "tidy"))
        self.assertEqual([line.split() for line in self.probe("-x", "app", "--layout").splitlines()[1:]],
                         [["14", "7", "7", "72", "8", "loose"], ["7", "0", "7", "16", "0", "padded"]])
        self.assertEqual([item["name"] for item in self.objects("-x", "app", "--pack")], ["loose"])
        self.assertIn("is a union", self.weft("probe", "-x", "app", "--layout", "either", "--pack", status=1).stderr)

    def test_bases_and_the_vptr_stay_first(self):
        (self.dir / "a.cc").write_text("struct b { long x; }; namespace n { struct c : b { virtual void f() {} "
                                       "char a; long l; char z; } o; }")
        self.command("g++", "-g", "-c", "a.cc")
        [item] = self.objects("-x", "a.o", "--layout", "n::c", "--pack")
        self.assertEqual(([member["offset"] for member in item["members"]], item["size"]), ([0, 8, 16, 17, 24], 32))
        self.assertEqual([item["name"] for item in self.objects("-x", "a.o", "--globals")], ["n::o"])

    @unittest.skipUnless(os.path.exists(BTF), "needs BTF")
    def test_never_larger_than_pahole_makes_it(self):
        """--packable is --reorganize for each struct. pahole may claim a size that is no multiple of the struct's
        alignment, and it takes a member's alignment attribute for a hole."""
        theirs = {name: (int(old), int(new)) for name, old, new, _ in
                  map(str.split, self.command("pahole", "-F", "btf", "--packable", BTF).stdout.splitlines())}
        names = [item["name"] for item in self.objects("--layout")]
        names = [name for name in sorted(theirs) if names.count(name) == 1][:300]
        words = "--pack", *(f"--layout={name}" for name in names)
        shown = re.split(r"(?m)^(?=struct \w+ \{)", self.probe(*words))[1:]
        compared = 0
        for name, item, text in zip(names, self.objects(*words), shown, strict=True):
            if item["alignment"] <= 8 and not re.search(r"(?m)^ .*aligned\(", text):
                self.assertEqual(item["size"] + item["saved"], theirs[name][0], name)
                self.assertLessEqual(item["size"], theirs[name][1] + -theirs[name][1] % item["alignment"], name)
                compared += 1
        self.assertGreaterEqual(compared, 100)


class Builds(Case):
    def test_diff(self):
        for flags in ("-c",), ():
            self.build("old", OLD, "gcc", "-O1", *flags)
            self.build("new", NEW, "gcc", "-O1", *flags)
            objects = self.objects("-x", "new", "--diff", "old")
            self.assertEqual({item["name"]: item["change"] for item in objects}, {
                "struct grown": "changed", "struct retyped": "changed", "struct shuffled": "changed",
                "enum colour": "changed", "typedef handle": "changed", "struct gone": "removed",
                "struct fresh": "added", "grows": "changed", "leaves": "removed", "arrives": "added"})
        # codiff tells only of the structs that both have, and in 1.24 of no added function.
        self.assertEqual(set(re.findall(r"(?m)^(struct \w+):", self.command("codiff", "-t", "-s", "old", "new").stdout)),
                         {item["name"] for item in objects if "struct" in item["name"] and item["change"] == "changed"})
        theirs = dict(re.findall(r"(?m)^  (\w+) +\| +([-+]\d+)", self.command("codiff", "-f", "old", "new").stdout))
        theirs.pop("arrives", None)
        self.assertEqual(theirs, {item["name"]: f"{item.get('new_size', 0) - item['old_size']:+}"
                                  for item in objects if item["type"] == "function_diff" and "old_size" in item})
        self.assertEqual(self.probe("-x", "new", "--diff", "old", "--layout", "retyped", "--layout", "same"),
                         "~ struct retyped: size 12\n"
                         "    ~ a: int at 0 size 4 -> unsigned int at 0 size 4\n"
                         "    ~ f: unsigned int:3 at 4 bit 0 -> unsigned int:4 at 4 bit 0\n"
                         "same is the same in both\n")
        self.assertRegex(self.probe("-x", "new", "--diff", "new"), r"^types: 0 changed, .*\nfunctions: 0 changed, ")

    def test_globals(self):
        for flags in ("-c",), ():
            self.build("app", OLD, "gcc", *flags)
            found = {item["name"]: item for item in self.objects("-x", "app", "--globals")}
            self.assertEqual(set(found), set(re.findall(r"(\w+)(?:\[\d+\])?;;", self.command("pglobal", "-v", "app").stdout)))
            sizes = {name: int(size, 16) for _, size, _, name in
                     (row for row in map(str.split, self.command("nm", "-S", "app").stdout.splitlines()) if len(row) == 4)}
            self.assertEqual({name: item["size"] for name, item in found.items()}, {name: sizes[name] for name in found})
        self.assertRegex(self.probe("-x", "app", "--globals", "t*|hid*", "--statics"),
                         r"\n +4  static int hidden +a.c:3\n +40  int table\[10\] +a.c:3\n$")
        self.assertIn("--statics adds", self.weft("probe", "-x", "app", "--globals", "hid*", status=1).stderr)

    def test_options_that_do_not_go_together(self):
        for words, message in (("--funcs --pack", "--pack goes with --layout"),
                               ("--globals --diff x", "--diff goes with no other"),
                               ("--layout --statics", "--statics goes with --globals"),
                               ("--funcs --format json", "is for --layout")):
            self.assertIn(message, self.weft("probe", *words.split(), status=2).stderr)
