"""The generator of beautifiers/, on small descriptions of its own."""

import support

GENERATOR = support.BUILD / "host/generator"

MISTAKES = [
    ("syscall a 1 (x: nothing)", "unknown type 'nothing'"),
    ("syscall a 1 (x: in bytes(size))", "'size' is no constant, argument or field"),
    ("syscall a 1 (x: int y: int)", "expected ',' or a new line before 'y'"),
    ("syscall a 1 (x: int", "expected ',' or a new line before 'the end'"),
    ("syscall a 1 2 ()", "expected one number, or those for"),
    ("syscall a 512 ()", "below 512"),
    ("syscall a 1 ()\nsyscall b 1 ()", "has another syscall 1"),
    ("syscall a 1 ()\nsyscall a 2 ()", "'a' is also declared at"),
    ("syscall a 1 () %nothing", "unknown class %nothing"),
    ("syscall a 1 like a", "defined in terms of itself"),
    ("syscall a 1 (a: u64, b: u64, c: u64, d: u64)", "'d' is beyond the sixth register"),
    ("syscall a 1 (x: bytes(16))", "'x' fits no register"),
    ("syscall a 1 (x: in bytes(result))", "an input cannot depend on the result"),
    ("syscall a 1 (x: int, y: int = *x)", "only a pointer can be followed"),
    ("syscall a 1 (x: int = x)", "defined in terms of itself"),
    ("syscall a 1 (x: int, switch x { 1 => (), 1 => () })", "already a case"),
    ("syscall a 1 (x: int is path)", "cannot be 'path'"),
    ("export type loop = in loop", "defined in terms of itself"),
    ("enum a { A=B B=A }", "defined in terms of itself"),
    ("enum a { A=1 }\nflags b { A=2 }", "A has another value at"),
    ("flags a { field 3 { A=4 } }", "A lies outside its field"),
    ("@sparc enum a { A }", "unknown ABI @sparc"),
    ("enum a { A=09 }", "'09' is not a number"),
    ("enum a {\nA }", "'A' starts no declaration"),
    ("extend nothing { A }", "no set, and no switch in use, is named 'nothing'"),
    ("syscall a 1 (x: int, switch x named s { 1..3 => () })\nextend s { 2 => () }", "already a case"),
    ("syscall a 1 (x: int, switch x named s { default => () })\nextend s { default => () }",
     "already a default"),
    ("syscall a 1 (x: int, switch x { 3..1 => () })", "a range goes upward"),
    ("syscall a 1 (x: int, y: int = x[0])", "only a stored array has elements"),
    ("syscall a 1 (x: in array(int, 2), y: int = x[2])", "beyond the array"),
    ("export struct s { x: array(int, 2), i: int, y: int = x[i] }", "an index must be constant"),
    ("syscall a 1 (x: int, y: u64 = here)", "'here' only has a meaning in a struct"),
    ("syscall a 1 (x: in padded(u64, 4))", "smaller than what it pads"),
    ("syscall a 1 (x: in chain(struct { n: int }, 8, n onward))", "expected 'from_record'"),
    ("syscall a 1 (x: in chain(struct { n: int }, 8, m from_start))", "no stored number 'm'"),
    ("flags a bits { A=64 }", "there is no such bit"),
]


class Generator(support.Case):
    def generate(self, text, status=0):
        (self.dir / "a.desc").write_text(text + "\n")
        return self.command(GENERATOR, ".", "a.desc", status=status)

    def facts(self, text, kind):
        self.generate(text)
        lines = (self.dir / "facts.txt").read_text().splitlines()
        return [line.split()[1:] for line in lines if line.startswith(kind)]

    def test_a_mistake_is_reported_at_its_line(self):
        for text, message in MISTAKES:
            with self.subTest(text):
                errors = self.generate("# a comment\n" + text, status=1).stderr
                self.assertRegex(errors, rf"^a\.desc:{2 + text.count(chr(10))}: error: ")
                self.assertIn(message, errors)

    def test_values_follow_each_other(self):
        facts = self.facts("enum e { A B=C+1 D }\n"
                           "flags f { E F field 0x30 { G H=0x10 } @i386 C=4 @64 C=8 I }", "constant")
        values = {name: int(value, 0) for abi, name, value in facts if abi == "i386"}
        self.assertEqual(values, {"A": 0, "B": 5, "D": 6, "E": 1, "F": 2, "G": 0, "H": 16, "C": 4,
                                  "I": 8})

    def test_other_declarations_extend_a_set(self):
        facts = self.facts("@i386 extend e { C=_IOR(7, long) D }\nenum e { A B }\nextend e { E=9 }\n"
                           "define _IOR(number, T) = sizeof(T) << 16 | number", "constant")
        self.assertEqual([" ".join(fact) for fact in facts if fact[0] != "aarch64"],
                         ["x86_64 A 0", "x86_64 B 0x1", "x86_64 E 0x9", "i386 A 0", "i386 B 0x1",
                          "i386 C 0x40007", "i386 D 0x40008", "i386 E 0x9"])

    def tables(self, text):
        self.generate(text)
        return (self.dir / "descriptions.c").read_text()

    def test_an_extended_switch_is_the_switch_with_all_its_cases(self):
        self.assertEqual(
            self.tables("extend s { 2..3 => (y: in bytes(x)) }\n"
                        "syscall a 1 (x: int, switch x named s { 1 => (), default => (z: long) })"),
            self.tables("syscall a 1 (x: int,\n"
                        "    switch x { 1 => (), 2, 3 => (y: in bytes(x)), default => (z: long) })"))

    def test_an_element_is_read_at_its_offset(self):
        struct = "export struct s { x: array(u16, 3) hidden, y: int = x[2] }"
        self.assertEqual(self.tables(struct),
                         self.tables("export struct s { (a: u16, b: u16, x: u16) hidden, y: int = x }"))

    def test_each_abi_has_its_layout(self):
        facts = self.facts('export struct s @x86_64 packed uapi "h" "s" {\n'
                           "    a: u8, b: u64, switch a { 1 => (c: u8), 2 => (d: long) }, e: u16\n"
                           "    f: u64 aligned 16\n}", "field")
        offsets = {}
        for abi, _, _, name, offset, _ in facts:
            offsets.setdefault(abi, []).append(f"{name}{offset}")
        self.assertEqual({abi: " ".join(fields) for abi, fields in offsets.items()},
                         {"x86_64": "a0 b1 c9 d9 e17 f19", "i386": "a0 b4 c12 d12 e16 f32",
                          "aarch64": "a0 b8 c16 d16 e24 f32"})

    def test_equal_plans_are_shared(self):
        self.generate("syscall a 1 (x: in bytes(8))\nsyscall b 2 (y: in bytes(8))\n"
                      "syscall c 3 (x: int, switch x { 1 => (y: long) })")
        # The empty plan, and one copy with its end.
        self.assertIn("syscall_plan_count = 3;", (self.dir / "descriptions.c").read_text())
