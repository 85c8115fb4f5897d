"""Resolves kernel functions and lines with `weft probe -D` and `perf probe -D`, and compares.

Each kind of difference that weft-probe(1) explains is recognised here by its evidence.
"""

import bisect
import collections
import functools
import random
import re
import subprocess

from support import WEFT
from support.probes import VMLINUX

UNEXPLAINED = "unexplained"
Outcome = collections.namedtuple("Outcome", "probe reasons weft perf")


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
    done = run(tool, "probe", "-k", VMLINUX, "--max-probes", "1000", "-D", probe)
    # perf 6.1 shows unsigned numbers in hex.
    lines = [re.sub(r":u(\d+)", r":x\1", line).split() for line in done.stdout.splitlines()]
    return {place_of(place): dict(word.split("=", 1) for word in words if "=" in word)
            for _, place, *words in lines}, done.stderr


def why_only_perf(place, ours, is_line):
    name, offset = place
    if is_line and any(other == name and start < offset for other, start in ours):
        return "perf also probes later parts of a line"
    if not is_line and ours and ".part." in name:
        return "perf also probes a function's split-off part"
    return UNEXPLAINED


def why_only_weft(theirs, messages):
    if not theirs and "sharing the address" in messages:
        return "perf refuses a line that shares its address"
    return UNEXPLAINED


def compare(probe):
    ours, _ = resolve(WEFT, probe)
    theirs, messages = resolve("perf", probe)
    reasons = {why_only_perf(place, ours, ":" in probe) for place in theirs.keys() - ours.keys()}
    if ours.keys() - theirs.keys():
        reasons.add(why_only_weft(theirs, messages))
    for place in ours.keys() & theirs.keys():
        if ours[place] != theirs[place]:
            reasons.add(UNEXPLAINED)
    return Outcome(probe, reasons, ours, theirs or messages)


def compare_function(name):
    """Its entry with its parameters, and one of its lines."""
    chooser = random.Random(name)
    line = f"{name}:{chooser.randint(1, 20)}"
    _, refusal = resolve(WEFT, line)
    nearest = [other for other in re.findall(rf"{name}:\d+", refusal)[1:] if other != f"{name}:0"]
    has_parameters = any(resolve(WEFT, f"{name} $params")[0].values())
    return [compare(f"{name} $params" if has_parameters else name),
            compare(chooser.choice(nearest) if nearest else line)]
