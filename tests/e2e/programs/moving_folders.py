"""Renames, moves, mounts and remakes open folders at random, in a mount namespace of its own.

After each change it calls flock on each of them, and prints what /proc names that one.
"""

import ctypes
import fcntl
import os
import random

FOLDERS, CHANGES = 14, 600
MS_BIND, MS_MOVE, MNT_DETACH, RENAME_EXCHANGE, AT_FDCWD = 0x1000, 0x2000, 2, 2, -100
TWIN = b"/twin"  # shows the top again, so a mount can move there and keep its mountpoint's dentry

libc = ctypes.CDLL(None)
chance = random.Random(1)


def path_of(fd):
    return os.readlink(f"/proc/self/fd/{fd}".encode())


def new_name():
    return b"n" * chance.choice([1, 1, 2, 7, 8, 9, 16, 17, 17, 24, 31, 32, 32, 33])


def with_one_other_letter(path):
    """Each byte of a name counts, and its length stays."""
    place = chance.randrange(path.rindex(b"/") + 1, len(path))
    return path[:place] + chance.choice(b"abcdefgh").to_bytes(1, "little") + path[place + 1:]


def make_folder(parent):
    path = parent + b"/" + with_one_other_letter(b"/" + new_name())[1:]
    libc.mkdir(path, 0o700)
    return os.open(path, os.O_RDONLY)


def change(fds, top):
    """Many of these fail, as when a folder is moved into itself, and then change nothing."""
    index = chance.randrange(len(fds))
    path, other = path_of(fds[index]), chance.choice([top, *map(path_of, fds)])
    if not (other.startswith(top) and os.path.isdir(other)):
        other = top

    def reopen(fd):
        os.close(fds[index])
        fds[index] = fd

    def remake():
        os.close(fds[index])
        libc.rmdir(path)  # so that its dentry is used again
        fds[index] = make_folder(other if os.path.isdir(other) else top)

    def mount_on_other():
        if other != top and libc.mount(path, other, None, MS_MOVE, None):
            libc.mount(path, other, None, MS_BIND, None)
            reopen(os.open(other, os.O_RDONLY))

    if not path.startswith(top + b"/"):
        return reopen(make_folder(other))
    chance.choice([
        lambda: libc.rename(path, with_one_other_letter(path)),
        lambda: libc.rename(path, with_one_other_letter(path)),
        lambda: libc.rename(path, path + b"x"),
        lambda: libc.rename(path, os.path.dirname(path) + b"/" + new_name()),
        lambda: libc.rename(path, other + b"/" + os.path.basename(path)),
        lambda: libc.renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE),
        lambda: libc.mount(path, path.replace(top, top + TWIN, 1), None, MS_MOVE, None),
        lambda: libc.umount2(path, MNT_DETACH),
        mount_on_other, remake, remake])()


def main():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # each CPU remembers paths of its own
    top = os.getcwdb()
    assert libc.mount(b"none", top, b"tmpfs", 0, None) == 0
    os.mkdir(top + TWIN)
    assert libc.mount(top, top + TWIN, None, MS_BIND, None) == 0
    deep = top + b"/d" * 14  # short, but with more folders than are remembered
    os.makedirs(deep)
    fds = [make_folder(top) for _ in range(FOLDERS)] + [os.open(path, os.O_RDONLY) for path in (top + b"/d", deep)]
    for _ in range(CHANGES):
        change(fds, top)
        for fd in fds:
            fcntl.flock(fd, fcntl.LOCK_UN)
            print(path_of(fd).decode())


main()
