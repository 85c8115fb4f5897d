"""Asks the compiler whether claims about the kernel's UAPI headers hold, for any ABI.

All headers go into one unit, where some clash or want the C library. So errors are ignored, and a
claim counts only if the compiler gets as far as deciding it.
"""

import dataclasses
import pathlib
import re
import subprocess

import support

TARGETS = {"x86_64": "x86_64-linux-gnu", "i386": "i686-linux-gnu", "aarch64": "aarch64-linux-gnu"}
FOLDERS = ["asm", "linux", "drm", "misc", "mtd", "rdma", "scsi", "sound", "video", "xen"]
DEFINITION = re.compile(r"^(?:#\s*define\s+|\s+)(\w+)(?:[ \t]*[,=]|[ \t]+\S|[ \t]*$)", re.M)
INCLUSION = re.compile(r"^#\s*include\s+<([\w./-]+)>", re.M)

# What the headers expect of the C library, or of the kernel's own build.
PRELUDE = """
#define __EXPORTED_HEADERS__
#define __user
#define __force
#define __attribute_const__
#define __packed __attribute__((packed))
#include <stddef.h>
#include <stdint.h>
struct sockaddr { unsigned short sa_family; char sa_data[14]; };
typedef int pid_t;
typedef long time_t;
typedef uint16_t domid_t;
#include <linux/types.h>
#include <linux/time.h>
#include <linux/socket.h>
#include <linux/ioctl.h>
#include <linux/if.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/ipc.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/signal.h>
#include <linux/poll.h>
#include <linux/resource.h>
#include <linux/termios.h>
#include <linux/unistd.h>
#include <asm/socket.h>
"""


@dataclasses.dataclass
class Headers:
    abi: str
    roots: list

    def paths(self):
        for root in self.roots:
            for folder in FOLDERS:
                for path in sorted((root / folder).rglob("*.h")):
                    yield str(path.relative_to(root)), path

    def scan(self, scratch):
        """The header of each name. Puts empty stand-ins for what is not UAPI into `scratch`."""
        homes, included = {}, set(INCLUSION.findall(PRELUDE))
        for header, path in self.paths():
            text = path.read_text(errors="replace")
            included.update(INCLUSION.findall(text))
            if not re.match(r"asm/(unistd|posix_types)_", header):
                text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
                for name in DEFINITION.findall(text):
                    homes.setdefault(name, header)
        for root in self.roots:
            for path in root.glob("asm-generic/*.h"):
                included.update(INCLUSION.findall(path.read_text(errors="replace")))
        for header in included - {"stddef.h", "stdint.h", "stdbool.h", "limits.h"}:
            if not any((root / header).exists() for root in self.roots):
                (scratch / header).parent.mkdir(parents=True, exist_ok=True)
                generic = header.replace("asm/", "asm-generic/")
                is_wrapper = any((root / generic).exists() for root in self.roots)
                (scratch / header).write_text(f"#include <{generic}>\n" if is_wrapper else "")
        return homes

    def decide(self, claims, scratch):
        """For {C expression: header or name}, the truth of each expression that has one."""
        scratch.mkdir()
        homes, by_header = self.scan(scratch), {}
        for number, (claim, hint) in enumerate(claims.items()):
            by_header.setdefault(hint if hint.endswith(".h") else homes.get(hint, ""), []).append(
                f'_Static_assert({claim}, "false {number}");\n'
                f'_Static_assert(!({claim}), "true {number}");\n')
        source = PRELUDE
        for header, assertions in sorted(by_header.items()):
            if header:
                source += f"#if __has_include(<{header}>)\n#include <{header}>\n#endif\n"
            source += "".join(assertions)
        includes = [f"-I{root}" for root in [*self.roots, scratch]]
        errors = subprocess.run(
            ["clang", f"--target={TARGETS[self.abi]}", "-nostdlibinc", "-ffreestanding", *includes,
             "-w", "-fsyntax-only", "-ferror-limit=0", "-fno-caret-diagnostics", "-xc", "-"],
            input=source, capture_output=True, errors="replace", check=False).stderr
        if "fatal error" in errors:
            raise AssertionError(errors[errors.index("fatal error") - 200:])
        expressions = list(claims)
        return {expressions[int(number)]: truth == "true" for truth, number in
                re.findall(r'failed.*[" ](true|false) (\d+)"?$', errors, re.M)}


def installed(abi):
    """The system's headers for an ABI, and those of the newest kernel that is cached."""
    target, found = TARGETS[abi], []
    for roots in ([f"/usr/include/{target}", "/usr/include"], [f"/usr/{target}/include"]):
        if not found and pathlib.Path(roots[0], "asm").is_dir():
            found.append(Headers(abi, [pathlib.Path(root) for root in roots]))
    sources = support.CACHE.parent / "guest-run/6.12/headers/usr/src"
    arch = "arm64" if abi == "aarch64" else "x86"
    roots = [root for pattern in (f"*/arch/{arch}/include/uapi",
                                  f"*/arch/{arch}/include/generated/uapi",
                                  "*/include/uapi", "*/include/generated/uapi")
             for root in sources.glob(pattern)]
    if (newest := support.CACHE / "uapi/usr/include").is_dir():
        roots = [newest / f"{abi}-linux-gnu", newest]
    if roots:
        found.append(Headers(abi, roots))
    return found
