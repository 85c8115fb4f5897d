"""Resolves kernel functions and lines with `weft probe -D` and `perf probe -D`, and compares.

Each kind of difference that weft-probe(1) explains is recognised here by its evidence.
"""

import bisect
import collections
import functools
import os
import random
import re
import subprocess

from support import WEFT
from support.probes import VMLINUX

# Even to read a file, perf mounts tracefs if it can.
PERF = ("unshare", "--mount", "perf") if os.geteuid() == 0 else ("perf",)
UNEXPLAINED = "unexplained"
Outcome = collections.namedtuple("Outcome", "probe reasons weft perf")


@functools.cache
def run(*words):
    return subprocess.run([str(word) for word in words], text=True, capture_output=True)


@functools.cache
def symbols():
    """{name: addresses} of the kernel's lasting code."""
    rows = [line.split() for line in run("nm", "--defined-only", VMLINUX).stdout.splitlines()]
    bounds = {name: int(address, 16) for address, _, name in rows if name in ("_text", "_etext")}
    found = collections.defaultdict(list)
    for address, kind, name in rows:
        if kind in "tTW" and bounds["_text"] <= int(address, 16) < bounds["_etext"]:
            found[name].append(int(address, 16))
    return found


def sample(count, seed=1):
    names = {name.split(".")[0] for name in symbols() if not name.startswith(("__SCT", "__pfx"))}
    return random.Random(seed).sample(sorted(names - {""}), count)


@functools.cache
def starts():
    """(address, name) in order, with one name for each address."""
    return sorted({address: name for name, addresses in sorted(symbols().items(), reverse=True)
                   for address in addresses}.items())


def place_of(text):
    """perf names a place by its symbol even where several have that name, so compare that way."""
    name, offset = text.split("+")
    if len(symbols().get(name, ())) != 1:
        return name, int(offset)
    address = symbols()[name][0] + int(offset)
    start, name = starts()[bisect.bisect(starts(), (address + 1,)) - 1]
    return name, address - start


def resolve(tool, probe):
    """{(symbol, offset): {argument: fetch}}, and the messages."""
    done = run(*tool, "probe", "-k", VMLINUX, "--max-probes", "1000", "-D", probe)
    # perf 6.1 shows unsigned numbers in hex.
    lines = [re.sub(r":u(\d+)", r":x\1", line).split() for line in done.stdout.splitlines()]
    return {place_of(place): dict(word.split("=", 1) for word in words if "=" in word)
            for _, place, *words in lines}, done.stderr


def why_only_perf(place, ours, probe):
    name, offset = place
    if ":" not in probe:
        return "perf also probes a split-off part" if ours and ".part." in name else UNEXPLAINED
    if any(other == name and start < offset for other, start in ours):
        return "perf also probes later parts of a line"
    function = probe.split(":")[0]
    if not ours and first_line(name) > first_line(function) > 0:
        return "perf counts lines past the function's end"
    return UNEXPLAINED


def first_line(function):
    if function not in symbols():
        return 0
    found = run("addr2line", "-i", "-e", VMLINUX, hex(symbols()[function][0])).stdout
    return int(re.findall(r":(\d+)", found)[-1])


def why_only_weft(theirs, messages, probe):
    if not theirs and "sharing the address" in messages:
        return "perf refuses a line that shares its address"
    addresses = symbols().get(probe.split()[0].split(":")[0])
    if not theirs and sum(other == addresses for other in symbols().values()) > 1:
        return "perf fails on an alias"
    return UNEXPLAINED


def why_fetches_differ(probe, name, ours, theirs):
    if not theirs:
        return "weft also fetches constants" if ours.startswith("\\") else UNEXPLAINED
    point = probe.split()[0]
    listed = run(WEFT, "probe", "-k", VMLINUX, "--max-probes", "1000", "--range",
                 "-V", point).stdout
    if not re.search(rf"\t{name}(\t|\n)", listed):
        return "perf adds parameters of code inlined there"
    # Both read one location expression, of which perf takes only the first operation.
    read = re.fullmatch(r"[+-]\d+\((%\w+)\)(:\w+)", theirs)
    of_address = not ours and theirs.startswith(f"@{name}+")
    if of_address or (read and ours in (None, read[1] + read[2])):
        return "perf reads memory for a computed value"
    return UNEXPLAINED


def compare(probe):
    ours, _ = resolve([WEFT], probe)
    theirs, messages = resolve(PERF, probe)
    reasons = {why_only_perf(place, ours, probe) for place in theirs.keys() - ours.keys()}
    if ours.keys() - theirs.keys():
        reasons.add(why_only_weft(theirs, messages, probe))
    differences = {(name, ours[place].get(name), theirs[place].get(name))
                   for place in ours.keys() & theirs.keys()
                   for name, _ in ours[place].items() ^ theirs[place].items()}
    reasons |= {why_fetches_differ(probe, *difference) for difference in differences}
    return Outcome(probe, reasons, ours, theirs or messages)


def compare_function(name):
    """Its entry with its parameters, and one of its lines."""
    chooser = random.Random(name)
    line = f"{name}:{chooser.randint(1, 20)}"
    _, refusal = resolve([WEFT], line)
    nearest = [other for other in re.findall(rf"{name}:\d+", refusal)[1:] if other != f"{name}:0"]
    has_parameters = any(resolve([WEFT], f"{name} $params")[0].values())
    return [compare(f"{name} $params" if has_parameters else name),
            compare(chooser.choice(nearest) if nearest else line)]
