"""The registers and memory of one made-up call, and the expressions that read them.

What an expression needs is written on demand, and pinned, so that nothing changes it later.
"""

import operator
import struct

ALL = (1 << 64) - 1
SLOTS, STRIDE, SLOT_SIZE = 200, 3 << 16, 2 << 16
ROOM = 640  # after a buffer that does not end at a hole


def signed(value, size=8):
    value &= (1 << 8 * size) - 1
    return value - (value >> 8 * size - 1 << 8 * size)


OPERATORS = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "and": operator.and_,
    "or": operator.or_, "minimum": min, "equal": operator.eq, "below": operator.lt,
    "divide": lambda a, b: b and a // b, "less": lambda a, b: signed(a) < signed(b),
    "shift_left": lambda a, b: a << (b & 63), "shift_right": lambda a, b: a >> (b & 63),
}


def arena_start(word_size):
    return 0x5000000000 if word_size == 8 else 0x20000000


def script_header(word_size):
    return struct.pack("<4Q", arena_start(word_size), SLOTS, STRIDE, SLOT_SIZE)


class Buffer:
    def __init__(self, background):
        self.background, self.data, self.pins = background, bytearray(), bytearray()
        self.pointers = {}  # sizes, by offset
        self.changes = []  # what the call writes: offsets and bytes
        self.ending = "room"  # or "hole", or "cut" for a hole that comes too early

    def grow(self, length):
        if (more := min(length, SLOT_SIZE - ROOM - 64) - len(self.data)) > 0:
            self.data += self.background(more)
            self.pins += bytes(more)


class Frame:
    """A struct that is being filled."""

    def __init__(self, address, size):
        self.address, self.size, self.window = address, size, None


class Memory:
    """Until script() moves it to the end of its slot, a buffer is at the start."""

    def __init__(self, tables, random, word_size, netlink_sockets):
        self.expressions, self.random, self.word_size = tables.expressions, random, word_size
        self.netlink_sockets = netlink_sockets
        self.start, self.buffers = arena_start(word_size), []
        self.frames = [Frame(self.allocate(), 6 * word_size)]
        self.result = self.allocate(bytes)
        self.reserve(self.frames[0].address, 6 * word_size)

    def allocate(self, background=None):
        if len(self.buffers) == SLOTS:
            return 0
        self.buffers.append(Buffer(background or self.random.choice([bytes, self.random.randbytes])))
        return self.start + (len(self.buffers) - 1) * STRIDE

    def find(self, address):
        slot, offset = divmod(address - self.start, STRIDE)
        return (self.buffers[slot], offset) if 0 <= slot < len(self.buffers) else (None, 0)

    def reserve(self, address, length):
        """The buffer and offset, if it has that many bytes now."""
        buffer, offset = self.find(address)
        if buffer and offset + length > len(buffer.data):
            buffer.grow(offset + length)
            if offset + length > len(buffer.data):
                return None, 0
        return buffer, offset

    def load(self, address, size):
        buffer, offset = self.reserve(address, size)
        return int.from_bytes(buffer.data[offset:offset + size], "little") if buffer else 0

    def is_pinned(self, address):
        buffer, offset = self.reserve(address, 1)
        return not buffer or buffer.pins[offset] != 0

    def store(self, address, size, value, mask=-1, pin=False):
        """Leaves pinned bits alone."""
        buffer, offset = self.reserve(address, size)
        if not buffer:
            return
        span = slice(offset, offset + size)
        pins = int.from_bytes(buffer.pins[span], "little")
        mask &= (1 << 8 * size) - 1 & ~pins
        value = int.from_bytes(buffer.data[span], "little") & ~mask | value & mask
        buffer.data[span] = value.to_bytes(size, "little")
        if pin:
            buffer.pins[span] = (pins | mask).to_bytes(size, "little")
            if self.word_size <= size <= 8 and self.find(value)[0]:
                self.points(address, size)

    def points(self, address, size):
        """Has a pointer follow its buffer to the end of the slot."""
        buffer, offset = self.find(address)
        buffer.pointers[offset] = size

    def write(self, address, data):
        self.store(address, len(data), int.from_bytes(data, "little"))

    def owner(self, node):
        return self.frames[min(node.depth, len(self.frames) - 1)]

    def evaluate(self, index):
        node = self.expressions[index]
        code = node.code
        if code == "constant":
            return node.value
        if code in ("field", "load"):
            value = self.load(self.evaluate(node.left) if code == "load" else
                              self.owner(node).address + node.value, node.size)
            return signed(value, node.size) & ALL if node.is_signed else value
        if code in OPERATORS:
            return OPERATORS[code](self.evaluate(node.left), self.evaluate(node.right)) & ALL
        if code == "choose":
            return self.evaluate(node.left if self.evaluate(node.value) else node.right)
        if code == "result":
            return self.load(self.result, 8)
        if code == "window":
            return self.owner(node).window or self.owner(node).size
        if code == "here":
            return self.owner(node).address
        if code == "captured":
            return 1
        if code in ("for_strace", "faults"):
            return int(code == "for_strace")
        if code == "is_netlink":
            return int(signed(self.evaluate(node.left), 4) in self.netlink_sockets)
        return self.evaluate(node.left) if node.left else 32  # what the user asked for

    def leaves(self, index):
        """The nodes of an expression that read something."""
        node = self.expressions[index]
        if node.code in ("field", "load", "result", "window", "verbose", "is_netlink"):
            return [node]
        if node.code in ("captured", "faults"):
            return []
        return [leaf for part in (node.left, node.right, node.code == "choose" and node.value)
                if part for leaf in self.leaves(part)]

    def target(self, index):
        """The address that an expression gives, which is a new buffer's if it is free to be."""
        if not self.find(self.evaluate(index))[0]:
            self.solve(index, self.allocate())
        return self.evaluate(index)

    def solve(self, index, value, mask=ALL, pin=True):
        """Makes the masked bits of an expression those of `value`, as far as the pins allow."""
        node = self.expressions[index]
        code, left, right = node.code, node.left, node.right
        value &= ALL
        if code == "field":
            self.store(self.owner(node).address + node.value, node.size, value, mask, pin)
        elif code == "load":
            self.store(self.pointee(left), node.size, value, mask, pin)
        elif code == "result":
            self.store(self.result, 8, value, mask, pin)
        elif code == "window":
            self.owner(node).window = self.owner(node).window or value & 0xfff
        elif code == "is_netlink":
            if value or self.evaluate(index):
                self.solve(left, self.random.choice(self.netlink_sockets) if value else -1)
        elif code == "choose":
            fits = [truth for truth, part in ((1, left), (0, right))
                    if self.leaves(part) or self.evaluate(part) == value]
            if fits:
                self.decide(node.value, self.random.choice(fits))
            self.solve(left if self.evaluate(node.value) else right, value, mask, pin)
        elif code in ("equal", "below", "less"):
            self.decide(index, value)
        elif code in OPERATORS:
            self.invert(node, value, mask, pin)
        elif left and code not in ("captured", "faults"):
            self.solve(left, value, mask, pin)

    def pointee(self, index):
        node = self.expressions[index]
        if node.code == "add":
            return self.pointee(node.left) + self.evaluate(node.right)
        return self.target(index)

    def invert(self, node, value, mask, pin):
        code, left, right = node.code, node.left, node.right
        if code in ("add", "multiply", "and", "or") and not self.leaves(left):
            left, right = right, left
        other = self.evaluate(right)
        if code == "and":
            self.solve(left, value, mask & other, pin)
        elif code == "or":
            shift = self.expressions[left]
            low = (1 << self.evaluate(shift.right)) - 1 if shift.code == "shift_left" else ALL
            self.solve(left, value, mask, pin)
            self.solve(right, value & low, mask, pin)
        elif code == "shift_left":
            self.solve(left, value >> (other & 63), ALL if mask == ALL else mask >> (other & 63), pin)
        elif code == "shift_right":
            self.solve(left, value << (other & 63), mask << (other & 63) & ALL, pin)
        elif code == "minimum":
            for part in (left, right):
                self.solve(part, value + self.random.choice([0, 0, 0, 3]), mask, pin)
        else:
            self.solve(left, {"add": value - other, "subtract": value + other,
                              "multiply": other and value // other, "divide": value * other}[code],
                       ALL, pin)

    def decide(self, index, truth):
        """Makes an expression true or false. Only what an equality or a mask needs is pinned."""
        node = self.expressions[index]
        code, left, right, choice = node.code, node.left, node.right, self.random.choice
        if code == "choose":
            fits = [way for way, part in ((1, left), (0, right))
                    if self.leaves(part) or bool(self.evaluate(part)) == bool(truth)]
            if fits:
                self.decide(node.value, choice(fits))
            self.decide(left if self.evaluate(node.value) else right, truth)
        elif code == "equal":
            left, right = (left, right) if self.leaves(left) else (right, left)
            if not self.leaves(right) and not self.evaluate(right):
                self.decide(left, not truth)
            elif truth:
                self.solve(left, self.evaluate(right))
            elif self.evaluate(index):
                self.solve(left, self.evaluate(right) + 1, pin=False)
        elif bool(self.evaluate(index)) == bool(truth) and code != "and":
            return
        elif code in ("below", "less"):
            if self.leaves(left):
                self.solve(left, self.evaluate(right) - bool(truth), pin=False)
            else:
                self.solve(right, self.evaluate(left) + bool(truth), pin=False)
        elif code == "and" and truth and self.evaluate(right):
            one = choice([1 << place for place in range(64) if self.evaluate(right) >> place & 1])
            self.solve(left, one, one)
        else:
            self.solve(index, choice([1, 2, 3]) if truth else 0, pin=code == "and")

    def script(self, number):
        """The call as made_up_anyabi.c reads it."""
        for buffer in self.buffers[2:]:
            if buffer.ending == "room":
                buffer.data += buffer.background(ROOM + -len(buffer.data) % 64)
            elif buffer.ending == "cut" and buffer.data:
                size = len(buffer.data)
                del buffer.data[self.random.choice([size - 1, self.random.randrange(size)]):]
        for buffer in self.buffers:
            for offset, size in buffer.pointers.items():
                address = int.from_bytes(buffer.data[offset:offset + size], "little")
                if offset + size <= len(buffer.data) and self.find(address)[0]:
                    address += SLOT_SIZE - len(self.find(address)[0].data)
                    buffer.data[offset:offset + size] = address.to_bytes(size, "little")
        before, during = [], []
        for slot, buffer in list(enumerate(self.buffers))[2:]:
            address = self.start + slot * STRIDE + SLOT_SIZE - len(buffer.data)
            before += [(address, buffer.data)] if buffer.data else []
            during += [(address + offset, data) for offset, data in buffer.changes
                       if offset + len(data) <= len(buffer.data)]
        registers = struct.unpack_from("<6Q" if self.word_size == 8 else "<6I", self.buffers[0].data)
        return struct.pack("<8Q", number, *registers, self.load(self.result, 8)) + b"".join(
            struct.pack("<2Q", address, len(data)) + data + bytes(-len(data) % 8)
            for address, data in [*before, (0, b""), *during, (0, b"")])
