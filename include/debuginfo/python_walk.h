/*
 * Finds a thread's PyThreadState and copies its frames, in BPF and in weft alike.
 *
 * A new process is gone before weft could tell BPF where its interpreter is. So the state is
 * searched for among the words that the thread holds. It is known by the thread's own id in it, and
 * the version by where that is and by the size of a code object. The resolver checks both against
 * the interpreter's file. Each step reads a bounded amount, and the caller bounds the steps.
 *
 * The includer defines python_read(), PYTHON_FUNCTION as what a function is declared with, and
 * PYTHON_PIN() as the PIN() of the BPF programs. Older kernels let those nest only 8 calls deep.
 */
#pragma once

#include <stddef.h>

#include "debuginfo/python_stack.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))

enum {
    PYTHON_STATE_READ = 192,
    PYTHON_FRAME_READ = 80,
    PYTHON_CODE_READ = 200,
    PYTHON_FIRST_READ = 128, /* of an object whose size is not known yet */
    PYTHON_PAGE = 4096,

    PYTHON_FRAME_INSTRUCTION = 56,
    PYTHON_FRAME_IS_ENTRY = 68, /* in 3.11 */
    PYTHON_OWNED_BY_GENERATOR = 1,
    PYTHON_OWNED_BY_C = 3, /* and above */
    PYTHON_REFERENCE_TAGS = 3,
    PYTHON_CODE_FILE = 112,
    PYTHON_CODE_NAME = 128,
    PYTHON_CODE_TABLE = 136,
    PYTHON_TYPE_SIZES = 32,
    PYTHON_CODE_UNIT = 2,

    PYTHON_LONGEST_NAME = 4096,
    PYTHON_TABLES_END = PYTHON_ENTRIES_ROOM - (16 << 10), /* the rest is kept for names */
    PYTHON_EXTRA_STEPS = 256, /* after the last frame that is wanted, to reach its boundary */
};

/* Zeroed, but for one of the first two. It may be kept for the thread's next stack. */
struct python_walk {
    uint64_t thread_pointer;
    uint32_t tid; /* in the thread's own PID namespace */

    uint64_t state;     /* or 0 */
    uint64_t code_type; /* 0 until the state has had a frame, which settles `layout` */
    struct python_layout layout;

    uint64_t frame, cframe;        /* the next ones */
    uint64_t last_code, last_file; /* of the latest entry */
    uint32_t wanted, used;         /* frames still to copy; bytes of entries so far */
    uint64_t read_code, window;    /* where the stack's `code` and `frames` were read from */
    uint32_t window_size;          /* frames that start within this are whole */
    bool is_cut;
    bool fits[PYTHON_LAYOUTS]; /* in a register, the verifier would follow each combination */
    uint8_t object[PYTHON_OBJECT_ROOM];
};

PYTHON_INLINE bool python_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address);

PYTHON_INLINE uint64_t python_word(const uint8_t *object, uint8_t offset)
{
    typedef uint64_t word __attribute__((aligned(1), may_alias));

    return *(const word *)(object + offset);
}

/* Whether a word is worth a read. A state is on the heap or in the interpreter's data. */
PYTHON_INLINE bool python_may_be_state(uint64_t word, uint64_t stack_pointer)
{
    return !(word & 7) && word >> 22 && !(word >> 48) && word - stack_pointer > UINT16_MAX;
}

/* For a state that is in `object`. On aarch64, pthread_self() is a little below the pointer. */
PYTHON_INLINE bool python_is_own(const struct python_walk *walk, const struct python_layout *layout)
{
    uint64_t native_id = python_word(walk->object, (uint8_t)(layout->thread_id + sizeof(uint64_t)));

    if (!walk->thread_pointer)
        return native_id == walk->tid && python_word(walk->object, layout->thread_id);
    return walk->thread_pointer - python_word(walk->object, layout->thread_id) < PYTHON_PAGE &&
           native_id && native_id <= INT32_MAX;
}

/* Goes to the state's innermost frame. False if it has none, or is no longer the thread's. */
PYTHON_INLINE bool python_rewind(struct python_walk *walk)
{
    if (!python_read(walk, walk->object, PYTHON_STATE_READ, walk->state) ||
        !python_is_own(walk, &walk->layout))
        return false;
    walk->frame = walk->cframe = python_word(walk->object, walk->layout.current_frame);
    walk->last_code = walk->last_file = walk->read_code = walk->used = walk->window_size = 0;
    walk->is_cut = false;
    if (walk->layout.cframe_previous && !python_read(walk, &walk->frame, sizeof(walk->frame),
                                                     walk->cframe + walk->layout.cframe_frame))
        return false;
    return walk->frame != 0;
}

PYTHON_INLINE uint64_t python_code_of_frame(const struct python_walk *walk, const uint8_t *frame)
{
    return python_word(frame, walk->layout.frame_code) & ~(uint64_t)PYTHON_REFERENCE_TAGS;
}

/* Whether the innermost frame leads to a code object of the layout's size. Sets `code_type`. */
PYTHON_INLINE bool python_confirm(struct python_walk *walk)
{
    if (!python_rewind(walk) || !python_read(walk, walk->object, PYTHON_FRAME_READ, walk->frame))
        return false;
    if (walk->object[walk->layout.frame_owner] >= PYTHON_OWNED_BY_C &&
        !python_read(walk, walk->object, PYTHON_FRAME_READ,
                     python_word(walk->object, walk->layout.frame_previous)))
        return false;
    if (!python_read(walk, walk->object, sizeof(uint64_t),
                     python_code_of_frame(walk, walk->object) + PYTHON_OBJECT_TYPE))
        return false;

    uint64_t type = python_word(walk->object, 0);

    if (!python_read(walk, walk->object, 2 * sizeof(uint64_t), type + PYTHON_TYPE_SIZES) ||
        python_word(walk->object, 0) != walk->layout.code_bytecode ||
        python_word(walk->object, sizeof(uint64_t)) != PYTHON_CODE_UNIT)
        return false;
    walk->code_type = type;
    return true;
}

/* Whether the address is the thread's state, and has frames. One without any is still kept. */
PYTHON_FUNCTION int python_try_state(struct python_walk *walk,
                                     const struct python_layout_list *layouts, uint64_t address)
{
    if (!walk || !layouts || !python_read(walk, walk->object, PYTHON_STATE_READ, address))
        return false;
#pragma GCC unroll 1
    for (uint64_t i = 0; i < PYTHON_LAYOUTS; i++)
        walk->fits[i] = python_is_own(walk, &layouts->items[i]);
#pragma GCC unroll 1
    for (uint64_t i = 0; i < PYTHON_LAYOUTS; i++) {
        if (!walk->fits[i])
            continue;
        walk->state = address;
        walk->code_type = 0;
        walk->layout = layouts->items[i];
        if (python_confirm(walk))
            return true;
    }
    return false;
}

/* Appends a str, or with a `limit` that much of a bytes. Returns the size; 0 if it cannot. */
PYTHON_FUNCTION int python_copy_object(struct python_walk *walk, struct python_stack *stack,
                                       uint64_t address, uint64_t limit)
{
    uint64_t used = walk ? walk->used : 0, first = PYTHON_PAGE - address % PYTHON_PAGE;
    uint32_t start = PYTHON_BYTES_DATA, width = 1;

    PYTHON_PIN(used);
    PYTHON_PIN(first);
    if (!walk || !stack || used > PYTHON_ENTRIES_ROOM)
        return 0;
    if (first < PYTHON_STR_HEAD)
        first = PYTHON_STR_HEAD;
    if (first > PYTHON_FIRST_READ)
        first = PYTHON_FIRST_READ;

    char *copy = stack->entries + used;

    if (!python_read(walk, copy, (uint32_t)first, address) ||
        (!limit &&
         !python_str_shape(&walk->layout, (uint8_t)copy[PYTHON_STR_STATE], &start, &width)))
        return 0;

    uint64_t length = *(const uint64_t *)(const void *)(copy + PYTHON_OBJECT_LENGTH);

    limit = limit ? limit : PYTHON_LONGEST_NAME;

    uint64_t size = start + (length < limit ? length : limit) * width;

    PYTHON_PIN(size);
    if (size > PYTHON_LARGEST_OBJECT)
        size = PYTHON_LARGEST_OBJECT;
    if (size > first && !python_read(walk, copy, (uint32_t)size, address))
        return 0;
    walk->used += (uint32_t)(size + 7) / 8 * 8;
    return (int)size;
}

/* NULL if there is no room. */
PYTHON_INLINE struct python_entry *python_add_entry(struct python_walk *walk,
                                                    struct python_stack *stack, uint64_t address)
{
    uint64_t used = walk->used;

    PYTHON_PIN(used);
    if (used > PYTHON_ENTRIES_ROOM)
        return NULL;

    struct python_entry *entry = (struct python_entry *)(void *)(stack->entries + used);

    *entry = (struct python_entry){.address = address};
    walk->used += (uint32_t)sizeof(*entry);
    return entry;
}

/* Returns false if the frame makes no sense, or finds no room. */
PYTHON_FUNCTION int python_copy_frame(struct python_walk *walk, struct python_stack *stack,
                                      uint64_t code, uint64_t instruction, uint32_t owner)
{
    if (!walk || !stack || walk->used > PYTHON_ENTRIES_ROOM - PYTHON_PAGE ||
        (code != walk->read_code && !python_read(walk, stack->code, PYTHON_CODE_READ, code)))
        return false;
    walk->read_code = code;
    if (!code || python_word(stack->code, PYTHON_OBJECT_TYPE) != walk->code_type)
        return false;

    int64_t offset = (int64_t)(instruction - code - walk->layout.code_bytecode);
    int64_t first_traceable = (int32_t)python_word(stack->code, walk->layout.code_first_traceable);

    /* Python's own account leaves out a frame that has not begun, and so its helper frames. */
    if (owner != PYTHON_OWNED_BY_GENERATOR && offset < first_traceable * PYTHON_CODE_UNIT)
        return true;
    if (offset < 0)
        offset = 0;

    struct python_entry *entry =
        (uint64_t)offset / PYTHON_CODE_UNIT < python_word(stack->code, PYTHON_OBJECT_LENGTH)
            ? python_add_entry(walk, stack, instruction)
            : NULL;
    uint64_t file = python_word(stack->code, PYTHON_CODE_FILE);

    if (!entry)
        return false;
    entry->offset = (uint32_t)offset;
    entry->first_line = (int32_t)python_word(stack->code, walk->layout.code_first_line);
    entry->name_size = entry->file_size = entry->table_size = PYTHON_SAME;
    walk->wanted--;
    if (code != walk->last_code)
        entry->name_size = (uint16_t)python_copy_object(
            walk, stack, python_word(stack->code, PYTHON_CODE_NAME), 0);
    if (file != walk->last_file)
        entry->file_size = (uint16_t)python_copy_object(walk, stack, file, 0);
    if (code != walk->last_code)
        entry->table_size = walk->used < PYTHON_TABLES_END
                                ? (uint16_t)python_copy_object(
                                      walk, stack, python_word(stack->code, PYTHON_CODE_TABLE),
                                      PYTHON_TABLES_END - walk->used)
                                : 0;
    walk->last_code = code;
    walk->last_file = file;
    return true;
}

/* A caller's frame mostly lies just below its callee's, and one read costs as much as 2 KiB more.
 */
PYTHON_INLINE const uint8_t *python_read_frame(struct python_walk *walk, struct python_stack *stack)
{
    uint64_t offset = walk->frame - walk->window;

    if (offset >= walk->window_size) {
        offset = walk->frame % PYTHON_PAGE;
        PYTHON_PIN(offset);
        if (offset > PYTHON_FRAME_WINDOW)
            offset = PYTHON_FRAME_WINDOW;
        walk->window = walk->frame - offset;
        walk->window_size = (uint32_t)offset + 1;
        if (!python_read(walk, stack->frames, (uint32_t)offset + PYTHON_FRAME_READ, walk->window))
            return NULL;
    }
    PYTHON_PIN(offset);
    return offset <= PYTHON_FRAME_WINDOW ? stack->frames + offset : NULL;
}

/* Takes one frame, after python_rewind() and with `wanted` set. Returns whether to go on. */
PYTHON_INLINE bool python_step(struct python_walk *walk, struct python_stack *stack)
{
    if (!walk->frame)
        return false;
    walk->is_cut = true;

    const uint8_t *frame = python_read_frame(walk, stack);

    if (!frame)
        return false;

    uint32_t owner = frame[walk->layout.frame_owner];
    uint64_t boundary = owner >= PYTHON_OWNED_BY_C ? walk->frame : 0;

    /* 3.11 marks the outermost frame of a loop. Later, each loop has a frame on the C stack. */
    if (walk->layout.minor == 11 && frame[PYTHON_FRAME_IS_ENTRY]) {
        boundary = walk->cframe;
        python_read(walk, &walk->cframe, sizeof(walk->cframe),
                    boundary + walk->layout.cframe_previous);
    }
    walk->frame = python_word(frame, walk->layout.frame_previous);
    if (owner < PYTHON_OWNED_BY_C && walk->wanted &&
        !python_copy_frame(walk, stack, python_code_of_frame(walk, frame),
                           python_word(frame, PYTHON_FRAME_INSTRUCTION), owner))
        return false;
    walk->is_cut = walk->frame != 0;
    if (!boundary)
        return true;

    struct python_entry *entry = python_add_entry(walk, stack, boundary);

    if (entry)
        entry->is_boundary = true;
    return entry && walk->wanted;
}

/* The most steps that so many frames can take. */
PYTHON_INLINE uint32_t python_step_limit(uint32_t frames)
{
    return 3 * frames + PYTHON_EXTRA_STEPS;
}

/* Completes the stack after the last step. Returns its size, or 0 if it is empty. */
PYTHON_INLINE uint32_t python_finish(struct python_walk *walk, struct python_stack *stack)
{
    stack->code_type = walk->code_type;
    stack->minor = walk->layout.minor;
    if (walk->used)
        return (uint32_t)offsetof(struct python_stack, entries) + walk->used;
    walk->code_type = 0; /* The process may be running another program by now. */
    return 0;
}
