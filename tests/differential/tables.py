"""The tables that the generator has made of the descriptions. include/abi/nodes.h explains them."""

import collections
import re

import support

GENERATED = support.BUILD / "generated"
ABIS = ["x86_64", "i386", "aarch64"]
HEADERS = re.sub(r"/\*.*?\*/", "", "".join(
    (support.ROOT / "include" / name).read_text()
    for name in ("abi/nodes.h", "abi/constants.h", "decode/value.h")), flags=re.S)

Syscall = collections.namedtuple("Syscall", "name number roles signature")
# `names` is by value. In flags, `masks` has each constant with the bits that it decides.
Set = collections.namedtuple("Set", "is_flags names masks")


def enumerators(enum):
    """The names of a C enum without their prefix, in lower case, by value."""
    names, value = {}, -1
    for name, given in re.findall(r"(\w+)(?: = ([^,]+))?,", re.search(
            rf"enum {enum} {{(.*?)}}", HEADERS, re.S)[1]):
        value = eval(given) if given else value + 1
        names[value] = name.partition("_")[2].lower()
    return names


def bit(enum, name):
    return next(value for value, own in enumerators(enum).items() if own == name)


class Tables:
    def __init__(self):
        self.source = (GENERATED / "descriptions.c").read_text()
        self.decoders = re.findall(r"X\((\w+)\)", (GENERATED / "decoders.h").read_text())
        self.types = self.nodes("type_node", code="type_code")
        self.members = self.nodes("member_node", role="member_role")
        self.choices = self.nodes("choice_node")
        self.expressions = self.nodes("expression_node", code="expression_code")
        self.strings = "".join(re.findall(r'"(.*)"', self.body("node_names"))).replace("\\0", "\0")
        self.set_rows, self.sets = self.rows("constant_sets"), {}
        self.entries, self.constants = self.rows("set_entries"), self.rows("all_constants")
        self.catalogs = self.rows("catalog_entries")

    def body(self, array):
        start = self.source.index("{\n", self.source.index(f" {array}[")) + 2
        return self.source[start:self.source.index("};\n", start)]

    def rows(self, array):
        return [line[1:-2].split(",") for line in self.body(array).splitlines()]

    def nodes(self, struct, **enums):
        """The rows of an array as tuples with the struct's fields. Those in `enums` are names."""
        fields = re.findall(r"(\w+)[,;]", re.search(rf"struct {struct} {{(.*?)}}", HEADERS, re.S)[1])
        node = collections.namedtuple(struct, fields, defaults=[0] * len(fields))
        enums = {field: enumerators(enum) for field, enum in enums.items()}
        nodes = [node(*(cell if cell[0] == "F" else int(cell, 0) for cell in row))
                 for row in self.rows(struct + "s")]
        return [each._replace(**{field: names[getattr(each, field)] for field, names in enums.items()})
                for each in nodes]

    def string(self, offset):
        return self.strings[offset:self.strings.index("\0", offset)]

    def set(self, index):
        if index not in self.sets:
            row = self.set_rows[index]
            if row[0].startswith(".catalog"):
                first, count = (int(cell.partition("=")[2]) for cell in row[:2])
                listed = [(self.string(int(name)), int(value, 0), 0)
                          for value, name in self.catalogs[first:first + count]]
            else:
                listed = [(self.constants[int(constant)][0].strip('"'),
                           int(self.constants[int(constant)][1], 0), int(mask, 0))
                          for mask, constant in self.entries[int(row[1]):][:int(row[2])]]
            names = collections.defaultdict(list)
            for name, value, _ in listed:
                names[value].append(name)
            self.sets[index] = Set(row[4:5] == ["1"], dict(names), [each[1:] for each in listed])
        return self.sets[index]

    def syscalls(self, abi):
        rows = self.body("all_syscalls").splitlines()
        for number, index in enumerate(self.rows("syscall_indexes")[ABIS.index(abi)]):
            # An io_uring request has a row too, and a name that is no single word.
            if row := re.match(r'{"(\w+)",\w+,(\w+),.*?},\d+,(\d+),', rows[int(index or 0)]):
                name, roles, signature = row.groups()
                yield Syscall(name, number, int(roles, 0), int(signature))
