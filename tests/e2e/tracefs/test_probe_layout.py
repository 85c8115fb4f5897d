"""--layout of C++ classes, against the offsets that the compiled program prints."""

import random
import re

import support
from support.probes import parse_layout

MEMBERS = ["char", "short", "int", "long", "long double", "int Host::*", "Method"]


def hierarchy(rng, count):
    """Random classes, and a main() that prints each one's virtual bases and their offsets."""
    source = ["#include <stdio.h>", "struct Host; typedef void (Host::*Method)();"]
    prints, virtual, repeated = [], {}, {}
    for n in range(count):
        name = f"C{n}"
        family = range(n - n % 6, n)
        bases = {f"C{base}": rng.random() < 0.7
                 for base in rng.sample(family, min(len(family), rng.randint(0, 3)))}
        virtual[name] = {base for base in bases if bases[base]}.union(*map(virtual.get, bases))
        repeated[name] = {base for base in bases if not bases[base]}.union(*map(repeated.get, bases))
        body = [f"{rng.choice(MEMBERS)} m{n}_{i};" for i in range(rng.choice([0, 1, 1, 2, 3]))]
        body += rng.choice([[], [], [f"{name}() {{}}"]])
        if rng.random() < 0.3 or not (bases or any("m" in line for line in body)):
            body.append(f"virtual void f{n}() {{}}")
        heads = ", ".join(("virtual " if bases[base] else "") + base for base in bases)
        source.append(f"struct {name} {':' if bases else ''} {heads} {{ {' '.join(body)} }} o{n};")
        # A base that the class holds twice cannot be cast to.
        prints += [f'printf("{name} {base} %td\\n", (char *)({base} *)&o{n} - (char *)&o{n});'
                   for base in sorted(virtual[name] - repeated[name])]
    return "\n".join([*source, "int main() {", *prints, "}"]), virtual


class Layout(support.Case):
    def layout(self, *names):
        return self.weft("probe", "-x", "./app", *(f"--layout={name}" for name in names)).stdout

    def test_pointers_to_members(self):
        (self.dir / "a.cc").write_text("struct s { int (s::*method)(char); int s::*data; long end; } o;"
                                       "int main() {}")
        for compiler in "g++", "clang++":
            self.command(compiler, "-g", "a.cc", "-o", "app")
            text = self.layout("s")
            members, totals = parse_layout(text)
            self.assertEqual((members, totals["holes"]),
                             ([("0", "", "16"), ("16", "", "8"), ("24", "", "8")], 0))
            self.assertRegex(text, r"int \(s::\*method\)\(char\);.*\n +int s::\* +data;")

    def test_virtual_bases_are_where_the_program_has_them(self):
        source, virtual = hierarchy(random.Random(1), 240)
        (self.dir / "a.cc").write_text(source)
        for compiler in "g++", "clang++":
            self.command(compiler, "-w", "-g", "a.cc", "-o", "app")
            shown = {name: dict(re.findall(r"struct (\w+) +\(virtual base\); +/\* +(\w+)", text))
                     for name, text in zip(virtual, self.layout(*virtual).split("\n};\n"))}
            self.assertEqual({name: set(bases) for name, bases in shown.items()}, virtual)
            real = [line.split() for line in self.command("./app").stdout.splitlines()]
            self.assertGreater(len(real), 200)
            self.assertEqual([(name, base, offset, shown[name][base]) for name, base, offset in real
                              if shown[name][base] != offset], [])

    def test_a_base_that_the_debuginfo_only_declares(self):
        (self.dir / "a.cc").write_text("#include <ostream>\n"
                                       "struct s : std::ostream { long own; } o; int main() {}")
        self.command("g++", "-g", "a.cc", "-o", "app")
        text = self.layout("s")
        self.assertRegex(text, r"\(base\); +/\* +0 +\? \*/")
        self.assertNotIn("hole:", text)
        self.assertIn("leaves some sizes or offsets open", text)
