/* CPython's frames, as a source copies them out of a thread: the data of CHUNK_PYTHON_STACK. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The offsets that differ between versions, in a 64-bit build with the GIL. */
struct python_layout {
    uint8_t minor;
    uint8_t thread_id, current_frame;      /* in PyThreadState; native_thread_id is the next word */
    uint8_t cframe_frame, cframe_previous; /* until 3.12, `current_frame` leads to a _PyCFrame */
    uint8_t frame_code, frame_previous, frame_owner;
    uint8_t code_first_line, code_first_traceable, code_bytecode;
    uint8_t ascii_text, compact_text; /* in a str */
};

enum {
    PYTHON_LAYOUTS = 5,
    PYTHON_ENTRIES_ROOM = 128 << 10, /* nothing starts beyond this */
    PYTHON_LARGEST_OBJECT = 60 << 10,
    PYTHON_FRAME_WINDOW = 2048,
    PYTHON_OBJECT_ROOM = UINT8_MAX + 1 + sizeof(uint64_t), /* any offset in a layout fits */
    PYTHON_SAME = 1, /* in place of a size: the object is that of the frame before */
};

/* Oldest first. */
struct python_layout_list {
    struct python_layout items[PYTHON_LAYOUTS];
};

extern const struct python_layout_list python_layouts;

/*
 * A frame is followed by the bytes of its code's co_qualname, co_filename and co_linetable, each
 * padded to 8. An object that could not be read has the size 0. Names travel with every stack,
 * since nothing in 3.11 tells a code object from a freed one that had the same address.
 *
 * A boundary ends the frames that one call of the interpreter's loop is running. Its address is in
 * the native frame of that call.
 */
struct python_entry {
    uint64_t address; /* of the instruction */
    uint32_t offset;  /* of that in the bytecode */
    int32_t first_line;
    uint16_t name_size, file_size, table_size;
    uint16_t is_boundary;
};

/* The chunk ends after the entries that are used. Its status is CHUNK_CUT if frames are missing. */
struct python_stack {
    uint64_t code_type; /* the address of PyCode_Type */
    uint64_t minor;
    char entries[PYTHON_ENTRIES_ROOM + PYTHON_LARGEST_OBJECT];
    /* Not sent: room for the walk's reads, where they cost less than in a task's storage. */
    uint8_t frames[PYTHON_FRAME_WINDOW + PYTHON_OBJECT_ROOM], code[PYTHON_OBJECT_ROOM];
};

enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STR_STATE = 32,
    PYTHON_STR_HEAD = 40, /* no str and no bytes take less */
};

/* Where the text of a str starts, and the bytes in a character. False if the text lies elsewhere.
 */
static inline __attribute__((always_inline)) bool
python_str_shape(const struct python_layout *layout, uint8_t state, uint32_t *start,
                 uint32_t *width)
{
    *start = state & 0x40 ? layout->ascii_text : layout->compact_text;
    *width = state >> 2 & 7;
    return state & 0x20;
}
