"""Compares what `weft strace -f -o` writes with what strace does.

Both trace one and the same run: strace by ptrace, and weft by BPF. So every time, id and address is
the same for both, and lines must be equal to the byte. weft's ptrace backend is held to its BPF
backend in the same way.
"""

import collections
import difflib
import os
import subprocess

import support
from support.expectations import name_of
from support.known_differences import Known

RESULT_COLUMN = 40
UNFINISHED = " <unfinished ...>"
SAME_ADDRESSES = ["setarch", "--addr-no-randomize"]
WEFT_BY_PTRACE = (support.WEFT, "strace", "--backend", "ptrace")

# A line of the ptrace tracer, and the BPF backend's for the same call. Either may be None.
Pair = collections.namedtuple("Pair", "theirs ours")
# `tasks` has each task's Pairs, in the order of the tasks' birth.
Run = collections.namedtuple("Run", "status stdout stderr tasks")


def unpadded(line):
    """Padding depends on where a line was split, so it is dropped where it is right."""
    before, after = line[:RESULT_COLUMN], line[RESULT_COLUMN:]
    return f"{before.rstrip()} {after}" if before.endswith("  ") and after[:2] == "= " else line


def parse(path, first):
    """Whole lines by thread id. Those of `first` start where the waiting shell opens /dev/null."""
    tasks = collections.defaultdict(list)
    for line in path.read_text(errors="replace").split("\n")[:-1]:
        tid, rest = unpadded(line).split(None, 1)
        own = tasks[int(tid)]
        if rest.startswith("<... ") and own and own[-1].endswith(UNFINISHED):
            own[-1] = own[-1][:-len(UNFINISHED)] + rest.partition(" resumed>")[2]
        else:
            own.append(rest)
    start = next(place for place, line in enumerate(tasks[first]) if '"/dev/null"' in line)
    del tasks[first][:start]
    return tasks


def align(theirs, ours):
    if len(theirs) == len(ours):
        return list(map(Pair, theirs, ours))
    matcher = difflib.SequenceMatcher(None, *(list(map(name_of, side)) for side in (theirs, ours)),
                                      autojunk=False)
    pairs = []
    for kind, start, end, own_start, own_end in matcher.get_opcodes():
        if kind == "equal":
            pairs += map(Pair, theirs[start:end], ours[own_start:own_end])
        else:
            pairs += [Pair(line, None) for line in theirs[start:end]]
            pairs += [Pair(None, line) for line in ours[own_start:own_end]]
    return pairs


def trace_with_both(case, tracer, options, *command, **how):
    """Runs a command under a ptrace tracer, with weft's BPF backend attached too."""
    pid, theirs, ours, stdout, stderr = (case.dir / f"both.{name}" for name in
                                         ("pid", "theirs", "ours", "stdout", "stderr"))
    pid.write_text("")
    with stdout.open("w") as out, stderr.open("w") as err:
        inner = case.start(*tracer, *options, "-f", "-o", theirs, "sh", "-c",
                           'echo $$ >"$0"; read go; exec "$@" </dev/null', pid, *command,
                           stdin=subprocess.PIPE, stdout=out, stderr=err, **how)
    first = int(support.wait_until(pid.read_text, "the shell"))
    # weft starts its own command once it has attached, and that lets the shell go on.
    case.weft("strace", "--backend", "bpf", *options, "-f", "-o", ours, "-p", first,
              "--quiet=personality", "sh", "-c", 'echo $$ >"$0"; echo', pid,
              stdout=inner.stdin, env=how.get("env"))
    status = inner.wait(support.PATIENCE)
    their_tasks, our_tasks = parse(theirs, first), parse(ours, first)
    del our_tasks[int(pid.read_text())]
    tids = sorted(their_tasks.keys() | our_tasks.keys(), key=lambda tid: (tid < first, tid))
    return Run(status, stdout.read_text(errors="replace"), stderr.read_text(errors="replace"),
               [align(their_tasks[tid], our_tasks[tid]) for tid in tids])


def describe(pair, tracer, width=600):
    """Both lines, from a little before where they part if they are long."""
    theirs, ours = pair.theirs or "no such line", pair.ours or "no such line"
    start = max(len(os.path.commonprefix([theirs, ours])) - width // 2, 0)
    lead = f"{name_of(theirs)}( ... " if start else ""
    return (f"{tracer:>8} {lead}{theirs[start:start + width]}\n"
            f"{'bpf':>8} {lead}{ours[start:start + width]}")


def assert_alike(case, pairs, options):
    """Fails for a line that differs from strace's in a way that is not known."""
    known = Known()
    problems = [describe(pair, "strace") for pair in pairs if not known.explains(options, *pair)]
    if problems:
        case.fail("\n".join([f"{len(problems)} lines differ", *problems[:10]]))
