"""Holds a trace in the default format to the notes of a program that uses harness.h."""

import collections
import re

MARK = 2000000000
Note = collections.namedtuple("Note", "kind line result text")

LINE = re.compile(r" *[\d.]+ (?:\([^)]*\): )?.*?/(\d+) +(\.\.\. \[continued\]: )?"
                  r"((?:\w+\(|--- |\+\+\+ ).*)")
PIECE = re.compile(r'"(?:\\.|[^"\\])*"|<\*>|=>|->|, |.')
DESCRIPTOR_NAME = re.compile(r"(?:(?<=\d)|(?<=CWD))<(?:->|[^>])*>+(?:\(deleted\))?")

# Without memory, these are addresses although they read like plain numbers or names.
POINTERS_TO_NUMBERS = {"arg", "arg2", "created_timer_id", "ctxp", "head_ptr", "len_ptr", "off_out",
                       "optlen", "optval", "parent_tidptr", "raddr", "tloc", "u_msg_prio", "uargs"}
# These have no register: sigreturn's frame, clone3's results, and the kludge of ipc(MSGRCV).
FOUND_IN_MEMORY = {"frame", "written", "msgp", "msgtyp"}


def parse_notes(output):
    """In the order of their marks."""
    notes = [Note(*line.split("\t", 3)) for line in output.split("\n")
             if re.match(r"(begin|end|last|next|differs)\t", line)]
    if not notes or notes[0].kind != "begin":
        raise AssertionError("the program printed no notes; does it reach end_calls()?")
    return notes


def mark_index(text):
    """Which note a line marks, in either format; or None."""
    match = re.match(r"close\((?:fd: )?(20000\d{5})\)", text)
    return int(match[1]) - MARK if match else None


def name_of(text):
    return re.match(r"[^( ]*", text)[0]


def split_call(text):
    """The top-level arguments of a call, and what follows them."""
    arguments, depth = [""], 0
    for piece in PIECE.finditer(text, len(name_of(text)) + 1):
        if piece[0] == ")" and depth == 0:
            return [argument for argument in arguments if argument], text[piece.end():]
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        if piece[0] == ", " and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += piece[0]
    return arguments, ""


def by_name(arguments):
    return {argument.partition(":")[0]: argument for argument in arguments}


def rejoin(halves, expected):
    """A call that was shown in two parts, with its arguments in the order of `expected`."""
    if len(halves) == 1:
        return halves[0]
    (inputs, _), (outputs, ending) = map(split_call, halves)
    arguments = {**by_name(inputs), **by_name(outputs)}
    ordered = [arguments.pop(name) for name in by_name(split_call(expected)[0]) if name in arguments]
    return f"{name_of(halves[0])}({', '.join(ordered + list(arguments.values()))}){ending}"


def lines_by_task(lines):
    """Each task's lines from the name on, each as a list of one or two halves."""
    tasks = collections.defaultdict(list)
    for match in filter(None, map(LINE.match, lines)):
        own = tasks[match[1]]
        if match[2] and own and len(own[-1]) == 1 and own[-1][0].endswith(" ..."):
            own[-1].append(match[3])
        else:
            own.append([match[3]])
    return tasks.values()


def fits(expected, text):
    return re.fullmatch(".*".join(map(re.escape, expected.split("<*>"))), text) is not None


def is_from_memory(argument):
    name, _, value = argument.partition(": ")
    return name in POINTERS_TO_NUMBERS or " => " in value or re.match(r'["{[~./\0]', value)


def argument_fits_without_memory(wanted, got):
    if wanted.startswith("args: {") and got.startswith("args: {"):  # a multiplexer's registers
        return arguments_fit_without_memory(*(split_call(f"f({each.partition('{')[2][:-1]})")[0]
                                              for each in (wanted, got)))
    return (fits(wanted.replace("\0", "<*>"), got) or
            re.fullmatch(r"\w+: 0x[0-9a-f]+", got) and is_from_memory(wanted))


def arguments_fit_without_memory(wanted, got, is_split=False):
    """Each wanted argument is there, in order, and no other unless a wildcard allows it."""
    is_open_ended = any(re.search(r"^\0|\0$", each) for each in wanted)
    wanted = by_name(each.lstrip("\0") for each in wanted if re.match(r"\0?\w+: ", each))
    got = by_name(got)
    # Neither half of a split call shows an output that is only an address.
    names = [name for name, each in wanted.items()
             if name in got or not (name in FOUND_IN_MEMORY or is_split and is_from_memory(each))]
    return ([name for name in got if name in wanted or not is_open_ended] == names and
            all(argument_fits_without_memory(wanted[name], got[name]) for name in names))


def fits_without_memory(expected, text, is_split=False):
    """For the perf backend: pointers stay addresses, and descriptors may lack their names."""
    if expected.startswith(("---", "+++")):
        return expected.split()[:2] == text.split()[:2]
    (wanted, wanted_end), (got, end) = (split_call(DESCRIPTOR_NAME.sub("", line.replace("<*>", "\0")))
                                        for line in (expected, text))
    return (arguments_fit_without_memory(wanted, got, is_split) and
            fits(wanted_end.partition(" (")[0].replace("\0", "<*>"), end.partition(" (")[0]))


def full_text(note):
    is_bare = note.kind == "last" and note.text.endswith(")") and not split_call(note.text)[1]
    return f"{note.text} = {note.result}" if is_bare else note.text


def unmet(notes, lines, has_memory=True):
    """A message for each expectation that the trace does not meet."""
    problems, seen = [], set()
    for task in lines_by_task(lines):
        for position, halves in enumerate(task):
            if (index := mark_index(halves[0])) is None:
                continue
            seen.add(index)
            note = notes[index]
            if note.kind not in ("last", "next"):
                continue
            expected = full_text(note)
            nearby = reversed(task[:position]) if note.kind == "last" else task[position:]
            found = next((line for line in nearby if name_of(line[0]) == name_of(expected)
                          and mark_index(line[0]) is None), None)
            text = rejoin(found, expected) if found else "no such line"
            if note.kind == "next" and text.endswith(" ...") and expected.endswith(" = ?"):
                text = text[:-len("...")] + "= ?"
            if not (fits(expected, text) or
                    found and not has_memory and fits_without_memory(expected, text, len(found) > 1)):
                problems.append(f"line {note.line}:\n  expected {expected}\n       got {text}")
    problems += [f"line {note.line}: the trace lacks the mark of {note.text}"
                 for index, note in enumerate(notes) if index not in seen]
    return problems
