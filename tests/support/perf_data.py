"""Writes and takes apart perf.data files, independently of weft."""

import struct

SAMPLE, COMM, LOST, AUX, ITRACE_START = 9, 3, 2, 11, 12
ATTRIBUTES, CARRIER, TRACING_DATA, ROUND, AUXTRACE_INFO, AUXTRACE = 64, 65, 66, 68, 70, 71
CALLCHAIN_DEFERRED, SIMPLEPERF_TRACING_DATA = 22, 32777
FEATURE, COMPRESSED, COMPRESSED_PADDED = 80, 81, 83
# IDENTIFIER, IP, TID, TIME, CPU, PERIOD and RAW.
SAMPLE_FIELDS = 0x10587
SAMPLE_ID_ALL = 18
COMMON_FIELDS = [("unsigned short common_type", 2, 0), ("unsigned char common_flags", 1, 0),
                 ("unsigned char common_preempt_count", 1, 0), ("int common_pid", 4, 1)]

# Each is a name, (declaration, size, signed) for each field, its struct codes and a print format.
SWITCH = ("sched:sched_switch",
          [("char prev_comm[16]", 16, 0), ("pid_t prev_pid", 4, 1), ("int prev_prio", 4, 1),
           ("long prev_state", 8, 1), ("char next_comm[16]", 16, 0), ("pid_t next_pid", 4, 1),
           ("int next_prio", 4, 1)], "16siiq16sii",
          '"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> next_comm=%s next_pid=%d '
          'next_prio=%d", REC->prev_comm, REC->prev_pid, REC->prev_prio, (REC->prev_state & 255) ? '
          '__print_flags(REC->prev_state & 255, "|", { 1, "S" }, { 2, "D" }) : "R", '
          'REC->prev_state & 256 ? "+" : "", REC->next_comm, REC->next_pid, REC->next_prio')
ENTER = ("raw_syscalls:sys_enter", [("long id", 8, 1), ("unsigned long args[6]", 48, 0)], "q6Q",
         '"NR %ld (%lx, %lx)", REC->id, REC->args[0], REC->args[1]')
EXIT = ("raw_syscalls:sys_exit", [("long id", 8, 1), ("long ret", 8, 1)], "qq",
        '"NR %ld = %ld", REC->id, REC->ret')
GETNAME = ("probe:vfs_getname", [("char pathname[16]", 16, 0)], "16s", '"%s", REC->pathname')


def padded(data, to=8):
    return data + bytes(-len(data) % to)


def zstd_frame(data):
    """A frame of stored blocks, which needs no compressor."""
    blocks = [data[start:start + 1000] for start in range(0, len(data), 1000)]
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(
        (len(block) << 3 | (index == len(blocks) - 1)).to_bytes(3, "little") + block
        for index, block in enumerate(blocks))


class Maker:
    """Makes the records of some tracepoints, and files of them, as perf lays them out."""

    def __init__(self, *events, order="<", machine="x86_64", attribute_size=128, callchains=False):
        self.events, self.order, self.machine = events, order, machine
        self.attribute_size = attribute_size
        self.fields = SAMPLE_FIELDS | 0x20 * callchains

    def pack(self, codes, *values):
        return struct.pack(self.order + codes, *values)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def id_of(self, event):
        return 100 + self.events.index(event)

    def with_sample_id(self, kind, body, time, tid=0):
        return self.record(kind, padded(body) + self.pack("IIQIIQ", tid, tid, time, 0, 0, 100))

    def comm(self, tid, name, time=0):
        return self.with_sample_id(COMM, self.pack("II", tid, tid) + name + b"\0", time, tid)

    def lost(self, count, time):
        return self.with_sample_id(LOST, self.pack("QQ", 100, count), time)

    def sample(self, event, time, *values, tid=7, cpu=0, callchain=None):
        raw = self.pack("HBBi" + event[2], self.id_of(event), 0, 0, tid, *values)
        raw += bytes(-(len(raw) + 4) % 8)
        chain = b"" if callchain is None else self.counted(callchain)
        return self.record(SAMPLE, self.pack("QQIIQIIQ", self.id_of(event), 0x1000, tid, tid, time, cpu,
                                             0, 1) + chain + self.pack("I", len(raw)) + raw, misc=2)

    def counted(self, words):
        return self.pack(f"{1 + len(words)}Q", len(words), *(word % 2**64 for word in words))

    def compressed(self, records, kind=COMPRESSED, piece=150):
        """Cuts one zstd frame into records, without regard to the records in it."""
        frame = zstd_frame(b"".join(records))
        pieces = [frame[start:start + piece] for start in range(0, len(frame), piece)]
        return [self.record(kind, part if kind == COMPRESSED else
                            padded(self.pack("Q", len(part)) + part)) for part in pieces]

    def attributes(self, event):
        flags = bytearray(8)
        flags[SAMPLE_ID_ALL // 8] = (1 << SAMPLE_ID_ALL % 8 if self.order == "<" else
                                     128 >> SAMPLE_ID_ALL % 8)
        start = self.pack("IIQQQQ", 2, self.attribute_size, self.id_of(event), 1, self.fields, 0)
        return (start + flags).ljust(self.attribute_size, b"\0")

    def format_text(self, event):
        text, offset = f"name: {event[0].split(':')[1]}\nID: {self.id_of(event)}\nformat:\n", 0
        for fields in COMMON_FIELDS, event[1]:
            for declaration, size, signed in fields:
                text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
                offset += size
            text += "\n"
        return f"{text}print fmt: {event[3]}\n".encode()

    def tracing_data(self):
        data = b"\x17\x08Dtracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        page = "".join(f"\tfield: u64 {name};\toffset:{8 * index};\tsize:8;\tsigned:0;\n"
                       for index, name in enumerate(["timestamp", "commit", "overwrite", "data"]))
        for name in b"header_page\0", b"header_event\0":
            data += name + self.pack("Q", len(page)) + page.encode()
        data += self.pack("II", 0, len(self.events))
        for event in self.events:
            text = self.format_text(event)
            data += event[0].split(":")[0].encode() + b"\0" + self.pack("IQ", 1, len(text)) + text
        return padded(data + self.pack("IIQ", 0, 0, 0))

    def string(self, text):
        return self.pack("I", 64) + text.encode().ljust(64, b"\0")

    def file(self, records):
        data, count = b"".join(records), len(self.events)
        ids = b"".join(self.pack("Q", self.id_of(event)) for event in self.events)
        table = b"".join(self.attributes(event) + self.pack("QQ", 104 + 8 * index, 8)
                         for index, event in enumerate(self.events))
        features = {1: self.tracing_data(), 3: self.string("example"), 6: self.string(self.machine)}
        start = 104 + len(ids) + len(table)
        place, sections = start + len(data) + 16 * len(features), b""
        for body in features.values():
            sections += self.pack("QQ", place, len(body))
            place += len(body)
        header = self.pack("13Q", 0x32454c4946524550, 104, len(table) // count, 104 + len(ids),
                           len(table), start, len(data), 0, 0, sum(1 << bit for bit in features),
                           0, 0, 0)
        return b"".join([header, ids, table, data, sections, *features.values()])

    def pipe(self, records):
        formats = self.tracing_data()
        return b"".join([
            self.pack("QQ", 0x32454c4946524550, 16),
            *(self.record(ATTRIBUTES, self.attributes(event) + self.pack("Q", self.id_of(event)))
              for event in self.events),
            self.record(FEATURE, padded(self.pack("Q", 6) + self.string(self.machine))),
            self.record(TRACING_DATA, self.pack("II", len(formats), 0)), formats, *records])


def records_of(data):
    """The offset, type and bytes of each record in a complete little-endian file."""
    place, size = struct.unpack_from("<QQ", data, 40)
    end = place + size
    while place < end:
        kind, _, size = struct.unpack_from("<IHH", data, place)
        if kind == AUXTRACE:
            size += struct.unpack_from("<Q", data, place + 8)[0]
        yield place, kind, data[place:place + size]
        place += size
