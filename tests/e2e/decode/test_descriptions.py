"""Holds the numbers, constants and layouts in beautifiers/ against the UAPI headers of each ABI.

What no header knows is listed in build/unchecked-ABI.txt.
"""

import collections
import shlex

import support
from support import uapi

FACTS = support.BUILD / "generated/facts.txt"
# These requests have had another number in 6.12, whose headers stand in for those of 7.3.
RENUMBERED = {"DRM_IOCTL_AMDGPU_GEM_OP", "DRM_IOCTL_AMDGPU_GEM_VA", "DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE",
              "DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD", "DRM_IOCTL_PANFROST_PERFCNT_DUMP", "DRM_IOCTL_PANFROST_SUBMIT",
              "DRM_IOCTL_VIRTGPU_RESOURCE_CREATE_BLOB", "NTSYNC_IOC_CREATE_SEM"}


def constant_claim(name, value):
    low_half = f"sizeof({name}) == 4 && (unsigned)({name}) == (unsigned){value}ULL"
    return f"(unsigned long long)({name}) == {value}ULL || ({low_half})"


class Claims:
    def __init__(self, abi):
        self.hints, self.labels = {}, {}
        self.sizes, self.fields = [], collections.defaultdict(list)
        for line in sorted(set(FACTS.read_text().splitlines())):
            kind, own_abi, *words = shlex.split(line) if '"' in line else line.split()
            if own_abi == abi:
                getattr(self, kind)(*words)

    def add(self, claim, hint, label):
        self.hints[claim], self.labels[claim] = hint, label
        return claim

    def syscall(self, name, number):
        self.add(f"__NR_{name} == {number}", "", f"syscall {name} = {number}")

    def constant(self, name, value):
        if name not in RENUMBERED:
            self.add(constant_claim(name, value), name, f"{name} = {value}")

    def field(self, header, ctype, name, offset, size):
        claim = f"__builtin_offsetof({ctype}, {name}) == {offset}"
        if size != "0":
            claim += f" && sizeof((({ctype} *)0)->{name}) == {size}"
        self.fields[ctype].append(self.add(claim, header, f"{ctype}: {size} bytes of {name} at {offset}"))

    def struct(self, header, ctype, size, shape):
        if shape == "fixed":
            self.sizes.append((ctype, self.add(f"sizeof({ctype}) == {size}", header,
                                               f"{ctype} has {size} bytes")))

    def forgive_growth(self, verdicts):
        """A header that lacks some of a struct's fields is too old to know its size."""
        for ctype, claim in self.sizes:
            if verdicts.get(claim) is False and not all(f in verdicts for f in self.fields[ctype]):
                del verdicts[claim]


class Descriptions(support.Case):
    def check(self, abi):
        all_headers = uapi.installed(abi)
        if not all_headers:
            self.skipTest(f"needs the kernel headers for {abi}")
        claims, verdicts = Claims(abi), {}
        wrong = constant_claim("O_CREAT", "0x41")
        for index, headers in enumerate(all_headers):
            own = headers.decide({**claims.hints, wrong: "O_CREAT"}, self.dir / str(index))
            self.assertIs(own.pop(wrong), False)
            claims.forgive_growth(own)
            for claim, holds in own.items():
                verdicts[claim] = verdicts.get(claim) or holds
        unchecked = [label for claim, label in claims.labels.items() if claim not in verdicts]
        (support.BUILD / f"unchecked-{abi}.txt").write_text("".join(f"{x}\n" for x in unchecked))
        self.assertEqual([claims.labels[claim] for claim, holds in verdicts.items() if not holds], [])
        self.assertGreater(len(verdicts), 2 * len(unchecked))

    def test_x86_64(self):
        self.check("x86_64")

    def test_i386(self):
        self.check("i386")

    def test_aarch64(self):
        self.check("aarch64")
