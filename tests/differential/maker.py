"""Makes up calls from a syscall's description.

A method fill_CODE fills a type of that enum type_code at an address, and returns its length. A
method make_DECODER stands in for it where only a hand-written decoder knows what the bytes hold.
"""

import collections
import errno
import functools
import random

import tables
from memory import ALL, Frame, Memory, signed

KINDS = tables.enumerators("value_kind")
DIRECTIONS = tables.enumerators("direction")
LINKS = tables.enumerators("chain_link")
IS_PROCESS = tables.bit("value_flag", "is_process")
IS_TERMINATED = tables.bit("type_option", "is_terminated")
IS_BIG_ENDIAN = tables.bit("type_option", "is_big_endian")
ERRORS = [errno.EINVAL, errno.EFAULT, errno.EBADF, errno.ENOSYS, errno.E2BIG, errno.EOVERFLOW,
          errno.ERANGE, errno.EPERM]
LETTERS = b"abcdefghijklmnopqrstuvwxyz0123456789/. \n\"\\\x01\xfe"
LONGEST = 9000  # bytes that a wild length gets


class Maker:
    """`wanted` matches the names of the constants that the calls are to be about; or is None."""

    def __init__(self, described, word_size, world, seed, wanted):
        self.tables, self.types, self.word_size, self.world = described, described.types, word_size, world
        self.random, self.wanted = random.Random(seed), wanted
        self.turns = collections.Counter()
        for name in ("weight", "candidates", "wanted_values", "leads_to_wanted", "by_value",
                     "schedule", "has_switch"):
            setattr(self, name, functools.cache(getattr(self, name)))

    # What there is to cover

    def members(self, node):
        return self.tables.members[node.first:node.first + node.count]

    def cases(self, node):
        return self.tables.choices[node.first:node.first + node.count]

    def parts(self, node):
        if node.code in ("struct", "group"):
            return [member.type for member in self.members(node)]
        cases = [case.type for case in self.cases(node)] if node.code == "switch" else []
        return cases + [node.inner] if node.inner and node.code != "number" else cases

    def weight(self, index):
        """About how many calls it takes to reach all of a type."""
        node = self.types[index]
        if node.code == "number":
            return min(len(self.candidates(node.inner, node.size)) // 3, 40) + 1 if node.inner else 1
        if node.code == "switch":
            return sum(self.case_weights(node).values()) + self.weight(node.inner) + 1
        return max(map(self.weight, self.parts(node)), default=1) + (node.code in ("pointer", "sized", "sequence"))

    def wanted_values(self, index):
        return [value for value, names in self.tables.set(index).names.items()
                if self.wanted and any(map(self.wanted.fullmatch, names))]

    def leads_to_wanted(self, index):
        node = self.types[index]
        if node.code == "number":
            return bool(node.inner and self.wanted_values(node.inner))
        return any(map(self.leads_to_wanted, self.parts(node)))

    def candidates(self, index, size):
        """Each constant of a set, and numbers near them that it lacks."""
        own, ones = self.tables.set(index), (1 << 8 * size) - 1
        if own.is_flags:
            known = functools.reduce(int.__or__, own.names, 0)
            values = {0, ones, known, ones & ~known, ~known & known + 1, *own.names}
            values |= {mask for value, mask in own.masks if value != mask}
        else:
            values = {0, ones, *(value + step for value in own.names for step in (0, 1))}
        values = sorted({value & ones for value in values})
        self.random.shuffle(values)
        return values

    def next_of(self, key, values):
        self.turns[key] += 1
        return values[self.turns[key] % len(values)]

    # One call

    def calls(self, syscall, rounds, most):
        """Scripts for the syscall, or for what is wanted of it."""
        if self.wanted and not self.leads_to_wanted(syscall.signature):
            return
        weight = self.weight(syscall.signature)
        if self.wanted:
            weight = self.wanted_weight(syscall.signature, set())
        for _ in range(min(round(rounds * (weight + 3)), most)):
            script = self.call(syscall)
            if self.has_wanted:
                yield script

    def wanted_weight(self, index, seen):
        node = self.types[index]
        if index in seen or not self.leads_to_wanted(index):
            return 0
        seen.add(index)
        if node.code == "number":
            return 8 * len(self.wanted_values(node.inner))
        return sum(self.wanted_weight(part, seen) for part in self.parts(node))

    def call(self, syscall):
        self.memory = memory = Memory(self.tables, self.random, self.word_size, self.world.netlink)
        self.wildness = self.random.choice([0, 0, 0.1, 0.3])
        self.has_wanted, self.is_written = not self.wanted, False
        self.sets, self.lengths = {}, []
        if self.random.random() < 0.2 or syscall.name in self.world.must_fail:
            memory.store(memory.result, 8, -self.random.choice(ERRORS), pin=True)
        self.fill(syscall.signature, memory.frames[0].address)
        if self.is_wild():
            memory.store(memory.result, 8, self.random.choice([1, 3, 42]))
        result = signed(memory.load(memory.result, 8))
        # No call returns a number below the errors, and a tracer may make an interrupted one again.
        if result == -errno.EINTR or not -4096 < result < 1 << 8 * self.word_size - 1:
            memory.buffers[1].data[:] = (result := 0).to_bytes(8, "little")
        for address, size in self.lengths if result >= 0 else []:
            if memory.load(address, size) < LONGEST and self.random.random() < 0.3:
                self.change(address, size, max(memory.load(address, size) + self.random.choice(
                    [-4, -1, 1, 8]), 0))
        return memory.script(syscall.number)

    def is_wild(self):
        return self.random.random() < self.wildness

    def change(self, address, size, value):
        buffer, offset = self.memory.find(address)
        if buffer and offset not in buffer.pointers:
            buffer.changes.append((offset, (value & (1 << 8 * size) - 1).to_bytes(size, "little")))

    def fill(self, index, address):
        return getattr(self, "fill_" + self.types[index].code)(self.types[index], address)

    def fill_void(self, node, address):
        return 0

    # Numbers

    def constant(self, node):
        own = self.tables.set(node.inner)
        if not own.is_flags or not own.masks or self.random.random() < 0.5:
            return self.next_of(node, self.candidates(node.inner, node.size))
        value = self.random.getrandbits(64) if self.is_wild() else 0
        for constant, mask in self.random.choices(own.masks, k=3):
            value = value & ~mask | constant if mask != ALL else value
        return value

    def number(self, node):
        kind, choice, bits = KINDS[node.kind], self.random.choice, self.random.getrandbits
        if self.is_wild():
            return choice([bits(64), bits(64) | 1 << 8 * node.size - 1, bits(32), -1])
        if node.inner and (kind == "constants" or bits(1)):
            return self.constant(node)
        if kind == "descriptor":
            return choice(self.world.descriptors)
        if kind == "signal":
            return self.random.randrange(67)
        if kind == "signal_set":
            return choice([0, -1, 1 << bits(6), bits(64) & bits(64) & bits(64), ~(1 << bits(6))])
        if node.flags & IS_PROCESS:
            return choice(self.world.pids)
        return choice([0, 0, 1, bits(3), bits(8), bits(16), bits(29), bits(64), -1])

    def put(self, node, address, value, pin=False):
        if node.options & IS_BIG_ENDIAN:
            value = int.from_bytes((value & (1 << 8 * node.size) - 1).to_bytes(node.size, "big"),
                                   "little")
        self.memory.store(address, node.size, value, pin=pin)

    def fill_number(self, node, address):
        wanted = self.wanted_values(node.inner) if node.inner and not self.has_wanted else None
        if wanted and not self.memory.is_pinned(address):
            self.put(node, address, self.next_of(node, wanted), pin=True)
            self.has_wanted = True
        elif (KINDS[node.kind] in ("address", "hex") and node.size >= self.word_size and
              not self.memory.is_pinned(address) and self.random.random() < 0.2):
            # strace may know what it points to.
            target = self.memory.allocate()
            self.memory.reserve(target, 8)
            self.put(node, address, target)
            self.memory.points(address, node.size)
        else:
            self.put(node, address, self.number(node))
        if node.inner:
            self.sets[address] = node
        if self.is_written and self.memory.is_pinned(address) == bool(node.inner):
            self.lengths.append((address, node.size))
        return node.size

    # Memory

    def follow(self, node, address):
        memory, was_written = self.memory, self.is_written
        buffer, offset = memory.find(address)
        if node.expression and not self.is_wild():
            memory.decide(node.expression, True)
        if buffer:
            if not offset and not buffer.data:
                buffer.ending = self.random.choice(["cut", "cut", "hole"]) if self.is_wild() else (
                    "hole" if self.random.random() < self.wildness + 0.1 else "room")
            self.is_written = DIRECTIONS[node.kind] == "in_out"
            size = self.fill(node.inner, address)
            memory.reserve(address, size)
            # Programs clear what a call is to fill in.
            if DIRECTIONS[node.kind] in ("in_out", "update") and self.random.random() < 0.15:
                memory.write(address, bytes(size))
            self.is_written = was_written

    def fill_pointer(self, node, address):
        memory = self.memory
        if not memory.is_pinned(address):
            target = self.random.choice([0, 0, 0xbad]) if self.is_wild() else memory.allocate()
            memory.store(address, node.size, target, pin=True)
        self.follow(node, memory.load(address, node.size))
        return node.size

    def count(self, expression, counts):
        """Gives a length or a count one of these values, and returns what it is then."""
        leaves, chosen = self.memory.leaves(expression), self.random.choice(counts)
        if any(leaf.code == "window" for leaf in leaves):
            return chosen
        if leaves and not (self.is_wild() and self.is_wild()):
            self.memory.solve(expression, chosen)
        return self.memory.evaluate(expression)

    def text(self, length):
        return bytes(self.random.choices(LETTERS, k=min(length, 50))) * (length // 50 + 1)

    def fill_bytes(self, node, address):
        length = min(self.count(node.expression, [0, 1, 4, 5, 8, 16, 16, 32, 33, 70]), LONGEST)
        if KINDS[node.kind] == "descriptor":
            data = sum({1 << self.random.randrange(24) for _ in range(3)}).to_bytes(length + 3, "little")
        elif node.options & IS_TERMINATED:
            end = self.random.choice([0, length // 2, length // 2, max(length - 1, 0), length])
            data = self.text(end)[:end] + b"\0" + self.text(length)
        else:
            data = self.random.choice([self.text, self.random.randbytes, bytes])(length)
        self.memory.write(address, data[:length])
        return length

    def fill_string(self, node, address):
        edge = node.max if node.max and (node.max < 1000 or self.is_wild()) else 32
        length = self.random.choice([0, 1, 7, 7, 7, 7, edge - 1, edge, edge + 1])
        self.memory.write(address, self.text(length)[:length] + b"\0")
        return length + 1

    def fill_elements(self, node, address, count):
        size = self.types[node.inner].size
        count = min(count, LONGEST // size)
        for index in range(min(count, 40)):
            self.fill(node.inner, address + index * size)
        return count * size

    def fill_array(self, node, address):
        counts = [0, 1, 1, 2, 2, 3] * (3 if self.weight(node.inner) > 1 else 1) + [33]
        return self.fill_elements(node, address, self.count(node.expression, counts))

    def fill_list(self, node, address):
        size = self.types[node.inner].size
        length = self.fill_elements(node, address, self.random.choice([0, 1, 2, 3, 3, 32, 33]))
        self.memory.store(address + length, size, 0)
        return length + size

    def stated(self, length, least=0):
        """A length as a program may get it wrong."""
        if not self.is_wild() and not self.is_wild():
            return length
        return max(self.random.choice([0, least - 1, least, length - 1, length + 1, length + 8, 4097,
                                       *(self.random.randint(0, length) for _ in range(4))]), 0)

    def state_length(self, expression, length, least=0):
        leaves = self.memory.leaves(expression)
        if any(leaf.code == "window" for leaf in leaves):
            return length
        self.memory.solve(expression, self.stated(length, least))
        given = self.memory.evaluate(expression)
        return given if given < LONGEST and self.random.random() < 0.8 else length

    def fill_sequence(self, node, address):
        length = 0
        for _ in range(self.random.choice([0, 1, 1, 1, 2, 3])):
            length += -length % node.alignment
            own = self.fill(node.inner, address + length)
            self.memory.store(address + length + node.first, node.count, self.stated(own), pin=True)
            length += own
        return self.state_length(node.expression, length)

    def fill_chain(self, node, address):
        link, *counted = self.members(node) or [None]
        count = self.count(counted[0].value, [0, 1, 2, 3]) if counted else self.random.randint(1, 3)
        count, size, length = min(count, 3) if link else 1, self.types[node.inner].size, 0
        for index in range(count):
            self.fill(node.inner, address + length)
            text = self.text(15)[:self.random.choice([0, 3, 15])].ljust(24, b"\0")
            self.memory.write(address + length + size, text)
            start, length = length, length + size + len(text)
            if link:
                step = {"from_record": length - start, "from_start": length,
                        "after_record": len(text)}[LINKS[node.kind]]
                self.memory.store(address + start + link.offset, self.types[link.type].size,
                                  self.stated(step) if counted or index + 1 < count else 0, pin=True)
        return self.state_length(node.expression, length)

    def fill_sized(self, node, address):
        return self.state_length(node.expression, self.fill(node.inner, address), node.count)

    def fill_budget(self, node, address):
        length = self.fill(node.inner, address)
        self.memory.solve(node.expression, self.random.choice([0, 1, 7, 40, 200]))
        return length

    def fill_changed(self, node, address):
        self.lengths.append((address, node.size))
        return self.fill(node.inner, address)

    def fill_via(self, node, address):
        make = getattr(self, "make_" + self.tables.decoders[node.max], None)
        return make(node, address) if make else self.fill(node.inner, address)

    # Structs and switches

    def case_weights(self, node):
        """By value. Cases of the same type share its weight."""
        sharers = collections.Counter(self.by_value(node).values())
        return {value: self.weight(index) // sharers[index] or 1
                for value, index in self.by_value(node).items()}

    def by_value(self, node):
        return {case.value: case.type for case in self.cases(node)}

    def schedule(self, node, spare, seeks_wanted):
        """The cases in the order of their turns, each as often as its weight. None is the default."""
        weights = {**self.case_weights(node), None: self.weight(node.inner) + max(spare // 8 + 1, 0)}
        values = [value for value in weights if seeks_wanted and
                  self.leads_to_wanted(self.by_value(node).get(value, node.inner))] or weights
        turns = [value for value in values for _ in range(weights[value])]
        self.random.shuffle(turns)
        return turns

    def choose(self, node):
        """The case whose turn it is, if the selector is free."""
        memory, by_value = self.memory, self.by_value(node)
        selectors = [(address, self.sets[address]) for leaf in memory.leaves(node.expression)
                     if leaf.code == "field" and
                     (address := memory.owner(leaf).address + leaf.value) in self.sets]
        spare = max([len(self.tables.set(own.inner).names) - node.count for _, own in selectors],
                    default=0)
        value = self.next_of(node, self.schedule(node, spare, not self.has_wanted))
        if value is not None:
            memory.solve(node.expression, value)
        for _ in range(8 if value is None else 0):
            if memory.evaluate(node.expression) not in by_value:
                break
            if selectors:
                self.put(selectors[0][1], selectors[0][0], self.number(selectors[0][1]))
            elif by_value.keys() == {0}:
                memory.decide(node.expression, True)
            else:
                memory.solve(node.expression, self.random.getrandbits(8), pin=False)
        if value is None and not self.has_switch(node.inner):
            memory.solve(node.expression, memory.evaluate(node.expression))
        return by_value.get(memory.evaluate(node.expression), node.inner)

    def has_switch(self, index):
        """Whether a default may go on to tell the same selector apart."""
        node = self.types[index]
        return node.code == "switch" or node.code == "group" and any(
            map(self.has_switch, self.parts(node)))

    def fill_switch(self, node, address):
        return self.fill(self.choose(node), address)

    def fill_computed(self, member):
        memory, node = self.memory, self.types[member.type]
        while node.code == "via":
            node = self.types[node.inner]
        if node.code == "pointer":
            self.follow(node, memory.target(member.value))
        elif node.code == "number":
            value = self.number(node)
            if member.role == "result":
                value &= (1 << 8 * min(node.size, self.word_size) - 1) - 1
            if member.role != "detail":
                memory.solve(member.value, value, pin=False)
        else:
            self.fill(member.type, memory.allocate())

    def fill_group(self, node, address):
        memory, end = self.memory, 0
        for member in self.members(node):
            if member.condition and self.random.random() < 0.7:
                memory.decide(member.condition, self.random.random() < 0.75)
            if member.role == "spliced":
                end = max(end, self.fill(member.type, address))
            elif not member.value:
                end = max(end, member.offset + self.fill(member.type, address + member.offset))
            elif not member.condition or memory.evaluate(member.condition):
                self.fill_computed(member)
        return end

    def fill_struct(self, node, address):
        self.memory.frames.append(frame := Frame(address, node.size))
        end = self.fill_group(node, address)
        self.memory.frames.pop()
        return max(end, node.size, frame.window or 0)
