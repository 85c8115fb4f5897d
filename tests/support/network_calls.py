"""Made-up network calls for tests/e2e/programs/scripted.c. None has an effect: netlink refuses
MSG_OOB before it looks at a message, and the others have no descriptor.

These sweep numbers and lengths without regard to the descriptions, so they also find what those lack.
"""

import itertools
import platform
import socket
import struct

END = 0x10080000
NAMES = ["socket", "bind", "connect", "sendto", "sendmsg", "setsockopt", "getsockopt"]
NUMBERS = dict(zip(NAMES, [41, 49, 42, 44, 46, 54, 55] if platform.machine() == "x86_64"
                   else [198, 200, 203, 206, 211, 208, 209]))
ROUTE, DIAGNOSIS, XFRM, SELINUX, AUDIT, NETFILTER, EVENTS, GENERIC, CRYPTO = 0, 4, 6, 7, 9, 12, 15, 16, 21
LENGTHS = [1, 2, 4, 8, 9, 12, 16, 28, 36, 48, 96, 184, 260]


def pack(layout, *values):
    return struct.pack("=" + layout, *values)


def call(name, *arguments, memory=b""):
    return pack("7qQ", NUMBERS[name], *(*arguments, 0, 0, 0, 0, 0, 0)[:6], len(memory)) + memory


def filled(length, first=0x81):
    return bytes((first + i) & 255 or 1 for i in range(length))


def padded(data):
    return data + bytes(-len(data) % 4)


def attribute(kind, data=b""):
    return pack("HH", 4 + len(data), kind) + data


def message(kind, data=b"", flags=0):
    return pack("IHHII", 16 + len(data), kind, flags, 1, 0) + data


def header(family, size):
    return bytes([family]) + bytes(size - 1)


def opening(protocol):
    """Makes descriptor 3 a netlink socket."""
    return [call("socket", socket.AF_NETLINK, socket.SOCK_RAW, protocol),
            call("bind", 3, END - 12, 12, memory=header(socket.AF_NETLINK, 12))]


def sending(data, unreadable=0):
    present = data[:len(data) - unreadable]
    return call("sendto", 3, END - len(present), len(data), socket.MSG_OOB, memory=present)


def nest(kind, start, *path, flags=0):
    """Wraps attributes in a message. A step of the path is a type, with the bytes that come before
    that attribute and at the start of its payload."""
    def wrap(data):
        for step in reversed(path):
            own, before, within = step if isinstance(step, tuple) else (step, b"", b"")
            data = before + attribute(own, within + data)
        return message(kind, start + data, flags)
    return wrap


def named(kind, name, then):
    return then, padded(attribute(kind, name + b"\0")), b""


def lists(kind, start, *paths, flags=0):
    """Each path starts with a number that is beyond the types of its list."""
    return [(count, nest(kind, start, *path, flags=flags)) for count, *path in paths]


ATTRIBUTE_LISTS = {
    ROUTE: [
        *lists(16, header(0, 16), [73], [7, 18], [3, 22], [15, 22, 1], [10, 22, 1, 8], [3, 22, 1, 12],
               [3, 24], [9, 24, 1], [9, 25], [47, 26], [3, 26, 2], [11, 26, 10], [4, 26, 45], [10, 43],
               [4, 55], [55, 52], [11, 18, named(1, b"tun", 2)], [53, 18, named(1, b"bridge", 2)],
               [9, 18, named(1, b"bridge", 2), 47], [5, 18, named(4, b"bridge", 5)]),
        (5, lambda data: nest(16, header(0, 16), 18)(attribute(1, b"can\0") + data)),
        *lists(16, header(7, 16), [3], [48, 12], [8, 26], [5, 26, 3]),
        *lists(20, header(2, 8), [14]), *lists(20, header(10, 8), [3]), *lists(72, header(10, 12), [4]),
        *lists(24, header(2, 12), [34], [19, 8]), *lists(28, header(2, 12), [19], [4, 14]),
        *lists(32, header(2, 12), [33]), *lists(36, header(0, 20), [18], [10, 7], [4, 8]),
        *lists(48, header(0, 4), [7], [12, 1, 1]), *lists(64, header(2, 4), [11], [21, 6]),
        *lists(78, header(0, 4), [18]), *lists(80, header(2, 4), [11]), *lists(88, header(0, 4), [7]),
        *lists(84, header(7, 8), [4], [3, 1], [3, 1, 1], [12, 1, 1, (1, b"", bytes(28))], [3, 2],
               [6, 2, (1, b"", bytes(4))]),
        *lists(92, header(0, 12), [7], [4, 2], [6, 2, 1], [3, 3, 2], [11, 3, 2, 1], [4, 4], [30, 5],
               [3, 5, 28]),
        *lists(96, header(128, 4), [8]), *lists(96, header(129, 4), [7]),
        *lists(104, header(2, 8), [18], [6, 12], [5, 13]), *lists(2, bytes(4) + message(1), [8]),
    ],
    DIAGNOSIS: [
        *lists(20, header(1, 16), [9]), *lists(20, header(16, 28), [6]), *lists(20, header(17, 16), [9]),
        *lists(20, header(2, 72), [24], [5, 19], [9, 19, 2], [13, 19, 3], [3, 20], [5, 20, 1]),
        *lists(20, header(43, 64), [7]), *lists(20, header(2, 56), [5], flags=1),
    ],
    GENERIC: [
        *lists(16, header(1, 4), [12], [4, 6, 1], [4, 7, 1], [14, 8, 1, 1], [4, 9, 1],
               [3, named(2, b"ethtool", 6), 1]),
        *lists(20, header(1, 4), [2]),
    ],
    NETFILTER: lists(0xa00, header(2, 4), [3]),
    CRYPTO: lists(16, bytes(208), [24]),
}


def is_endless(empty, data):
    """strace never gets past a next hop whose length is less than its header's."""
    return empty == nest(24, header(2, 12), 9)(b"") and len(data) >= 8 and not data[1]


def attributes(protocol, lengths):
    """Each type of each list: filled, small, zero, and cut by the guard page."""
    for count, wrap in ATTRIBUTE_LISTS.get(protocol, []):
        for kind in range(count):
            for length in lengths:
                yield sending(wrap(attribute(kind, filled(length))))
                yield sending(wrap(attribute(kind, filled(length))), 1)
            for data in (b"\1", b"\1\0", b"\1\0\0\0", b"\2" + bytes(7), bytes(48), b"\xff" * 4, b"\xff" * 8):
                if not is_endless(wrap(attribute(kind)), data):
                    yield sending(wrap(attribute(kind, data)))


def messages(protocol):
    """Each type with bodies of many lengths, and lists that end in each way."""
    kinds = {ROUTE: range(125), AUDIT: [*range(5), *range(1000, 2101), 2999], XFRM: range(44),
             NETFILTER: [*range(20), *(high << 8 | low for high in range(15) for low in range(36))]}
    for kind in kinds.get(protocol, range(34)):
        yield sending(message(kind, flags=0xffff))
        for length in [1, 3, 4, 5, 8, 12, 16, 20, 24, 220] if protocol not in (AUDIT, NETFILTER) else []:
            for unreadable in (0, 1):
                yield sending(message(kind, filled(length)), unreadable)
    for kind, family in itertools.product(kinds[ROUTE], [0, 2, 7, 10, 128]) if protocol == ROUTE else []:
        yield sending(message(kind, header(family, 28) + attribute(1, filled(4))))
    for kind, resource in itertools.product([16, 18, 0x100, 0xa00, 0xa03], [b"\0\12", b"\12\0", b"ab"]):
        yield sending(message(kind, b"\2\0" + resource + attribute(1)))
    for family, kind, flags in itertools.product([0, 1, 2, 10, 16, 17, 43], [18, 20], [0, 1]):
        for length in [1, 2, 15, 16, 20, 24, 28, 52, 56, 60, 64, 72, 80] if protocol == DIAGNOSIS else []:
            for data in (bytes(length - 1), filled(length - 1), b"\xff" * (length - 1)):
                yield from (sending(message(kind, bytes([family]) + data, flags), cut) for cut in (0, 1))
    for code, start in itertools.product(range(15), [b"\2\3\0\0", b"\12\3\0\0", b"\0\3\0\0"]):
        for length in [0, 2, 4, 8, 10, 12, 24] if protocol == DIAGNOSIS else []:
            data = attribute(1, pack("BBH", code, 1, 2) + (start + filled(20))[:length])
            yield from (sending(message(20, header(2, 56) + data, 1), cut) for cut in (0, 1))
    plain, link = message(1), nest(16, header(0, 16))
    wrong = [pack("IHHII", length, 1, 0, 0, 0) for length in (0, 8, 17, 99)]
    errors = [pack("i", code) + plain for code in (0, 2, -2, -512, -3001, -4095)]
    hop = pack("HBBi", 16, 1, 2, 1) + attribute(5, b"abcd")
    udev = b"libudev\0" + filled(32)
    for data in [b"", b"abc", plain + b"ab", plain * 33, udev, udev + b"a=b\0", udev[:-1], *wrong,
                 *(each + plain for each in wrong), *(message(2, each) for each in errors),
                 *(message(2, bytes(4) + each + b"abcd" + attribute(1, b"x\0"), flags)
                   for each in wrong for flags in (0, 0x100)),
                 *(link(pack("HH", length, kind) + filled(tail)) for length in (0, 2, 4, 5, 99)
                   for kind in (3, 0x8004, 0xffff) for tail in (0, 2, 5, 8)),
                 link(attribute(4) * 33), *(link(attribute(3, b"a" * n + b"\0")) for n in (31, 32, 33)),
                 *(nest(24, header(2, 12), 9)(each) for each in (hop, hop * 2)),
                 *(nest(24, header(2, 12), 18)(pack("H", family) + filled(16)) for family in (0, 2, 10)),
                 *(nest(84, header(7, 8), 1, 1, 1)(filled(24) + pack("BBH", 0, family, 0))
                   for family in (2, 10))]:
        yield from (sending(data, cut) for cut in (0, 1) if cut <= len(data))


def addresses():
    def connecting(family, data):
        return call("connect", -1, END - 2 - len(data), 2 + len(data), memory=pack("H", family) + data)

    for family, length in itertools.product(range(47), [*range(40), 70, 71, 86, 94, 108, 126, 130]):
        for data in (filled(length, 0x41), bytes(length), b"\xff" * length, (b"\2\0" * 70)[:length]):
            yield connecting(family, data)
    signs = [bytes(2 * each for each in text) + bytes([number]) for number in (0, 6, 0x20)
             for text in (b"ABC   ", b"      ", b"A C   ", b"abc123", b"A*    ", b"A\0    ")]
    for sign, count, held in itertools.product(signs, [-1, 0, 2, 9], [0, 1, 2, 9]):
        yield connecting(3, sign + bytes(3) + pack("i", count) + sign * held)
    for number in [*range(0x102), 0x1000, 0x1001, 0x1002, 0x10ff, 0x1100, 2500, 2503, 0xfffe, 0xffff]:
        yield connecting(31, pack("H6sHBx", number, filled(6), number, number & 3))
        yield connecting(33, pack("HHHH26s", number, 2, number % 40, (2, 10, 1)[number % 3], filled(26)))
        yield connecting(36, pack("xxIHH8x", number % 5, number, number ^ 1 if number % 2 else number))
        yield connecting(36, pack("xxIHH8x", 2, number, number))
        yield connecting(39, pack("xxIIIBB63s7xQ", 1, 2, 3, number & 255, 1, filled(63), number))
        yield connecting(30, pack("BB12s", number % 5, number % 4, filled(12)))


def protocols():
    for family, number in itertools.product(range(47), [*range(40), 0xcc, 0xf0, 262, 0x7777]):
        yield call("socket", family, 0x7777, number)


def options(lengths):
    levels = {0: [*range(135), *range(1152, 1170)], 1: range(90), 6: range(50), 17: range(108),
              41: range(85), 132: range(140), 269: range(20), 271: range(125, 142),
              277: [1, 0x80, 0x800, 0x1000], 278: range(126, 131)}
    for level in [*levels, 40, 58, 101, *range(255, 289)]:
        for name in levels.get(level, range(30)):
            for length in lengths if level in (0, 1, 6, 41, 255, 263, 270, 271) else [4]:
                for data, cut in [(filled(length), 0), (header(1, length or 1)[:length], 0),
                                  (filled(length), min(length, 1))]:
                    data = data[:length - cut]
                    start = END - len(data)
                    yield call("setsockopt", -1, level, name, start, length, memory=data)
                    yield call("getsockopt", -1, level, name, start, start - 4,
                               memory=pack("i", length) + data)


def control_messages():
    def sent(data):
        start = pack("7Q", 0, 0, 0, 0, END - len(data), len(data), 0)
        return call("sendmsg", -1, END - len(data) - len(start), 0, memory=start + data)

    for level, kind in [*itertools.product([0, 1], range(86)), *itertools.product([6, 41], range(4))]:
        for length in [0, 1, 4, 5, 12, 16, 32, 48, 140]:
            yield sent(pack("Qii", 16 + length, level, kind) + filled(length))
    for stated, length in itertools.product([0, 8, 16, 17, 99], [0, 1, 8, 9, 16, 24]):
        yield sent(pack("Qii", stated, 9, 9) + bytes(length))
    yield sent(pack("Qii", 8016, 1, 1) + b"\xff" * 8000)


def attributes_in(value):
    """Each (type, value) at any depth of a JSON value. A type is without its flags."""
    if isinstance(value, dict) and "nla_type" in value:
        kind = value["nla_type"]
        yield kind[-1] if isinstance(kind, list) else kind, value.get("value")
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from attributes_in(part)
