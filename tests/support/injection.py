"""Makes weft's own syscalls fail, with strace. Only weft's main thread is affected."""

import collections
import errno
import os
import re
import shutil
import unittest

from support import IS_STATIC

needs_strace = unittest.skipUnless(shutil.which("strace"), "needs strace")

# The calls that can fail on a machine that is short of something, and how.
ERRORS = {
    "EMFILE": "openat socket socketpair eventfd2 epoll_create1 pidfd_open pipe2 memfd_create "
              "perf_event_open fsopen fsmount",
    "ENOMEM": "mmap mremap bpf ioctl fsconfig",
    "EAGAIN": "clone clone3",
    "ENOSPC": "write pwrite64 epoll_ctl",
    "EIO": "read pread64 getdents64",
}
ERROR_OF = {name: error for error, names in ERRORS.items() for name in names.split()}
STRACE = ["strace", "-qqq", "-e", "signal=none"]


def failing(calls, error, when="1+"):
    """Words to put before a command. `when` counts each of the comma-separated calls from 1."""
    return [*STRACE, "-o", os.devnull, "-e", f"trace={calls}",
            "-e", f"inject={calls}:error={error}:when={when}"]


class Fault(collections.namedtuple("Fault", "name number line")):
    """The failure of one call."""

    @property
    def words(self):
        return failing(self.name, ERROR_OF[self.name], self.number)

    @property
    def reason(self):
        return os.strerror(getattr(errno, ERROR_OF[self.name]))


def watching(log):
    """Words to put before a command, so that faults_in() can read its calls from `log`."""
    return [*STRACE, "-y", "-o", log, "-e", "trace=munmap,mprotect," + ",".join(ERROR_OF)]


def kind_of(line):
    """What a call acts on, without the numbers and data that differ between runs."""
    line = re.sub(r"AT_FDCWD<.*?>", "", line.rsplit(" = ", 1)[0])
    if line.startswith("pread") and "perf.data" in line:  # each section has its own reader
        return line
    if line.startswith(("read", "pread", "write", "pwrite", "getdents")):
        line = line.split(",")[0]
    if line.startswith("bpf"):
        line = "".join(re.findall(r"^bpf\(\w+|_type=\w+|MMAPABLE", line))
    return re.sub(r"0x[0-9a-f]+|\d+", "N", line)


def faults_in(log):
    """{kind: the first call of that kind}. Those before main() end with munmap or mprotect."""
    faults, counts = {}, collections.Counter()
    for line in log.read_text().splitlines():
        name = line.split("(")[0]
        counts[name] += 1
        if ".profraw" in line:  # `make coverage` writes its counts at exit
            break
        is_message = line.startswith("write(2<")
        has_begun = counts["mprotect" if IS_STATIC else "munmap"]
        if has_begun and name in ERROR_OF and " = -1 E" not in line and not is_message:
            faults.setdefault(kind_of(line), Fault(name, counts[name], line))
    return faults
