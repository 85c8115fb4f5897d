/* The bits of a struct field_choice, in the order of their names in script_fields.c. */
#pragma once

enum field {
    COMM = 1 << 0,
    PID = 1 << 1,
    TID = 1 << 2,
    CPU = 1 << 3,
    TIME = 1 << 4,
    PERIOD = 1 << 5,
    EVENT = 1 << 6,
    TRACE = 1 << 7,
    ADDRESS = 1 << 8,
    IP = 1 << 9,
    SYMBOL = 1 << 10,
    SYMBOL_OFFSET = 1 << 11,
    DSO = 1 << 12,
    SOURCE_LINE = 1 << 13,

    WHO_AND_WHEN = COMM | TID | CPU | TIME | EVENT,
    WHERE = IP | SYMBOL | SYMBOL_OFFSET | DSO,
};
