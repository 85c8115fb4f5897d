/* Where a value is at one address, in terms that the kernel can fetch. */
#pragma once

#include "tracefs/probe/places.h"
#include "tracefs/probe/type.h"

enum fetch_base {
    FETCH_NOTHING,  /* optimised out, or beyond what the kernel can compute */
    FETCH_TEXT,     /* a 64-bit value in the kernel's syntax: "%di", "+8(%sp)" */
    FETCH_CONSTANT, /* the offset alone */
    FETCH_FILE,     /* where the target is loaded: the offset is one of its addresses */
};

/* The base plus the offset is the value itself, or else its address. */
struct fetch {
    enum fetch_base base;
    const char *text;
    uint64_t offset;
    bool in_memory;
    bool user_memory; /* read from a kernel probe */
    unsigned shift;   /* bits below the value, in a register that holds several members */
};

enum {
    MAX_PIECES = 8
};

/* A struct may be spread over several registers. Zeroed is nowhere. */
struct storage {
    struct fetch pieces[MAX_PIECES];
    uint64_t sizes[MAX_PIECES]; /* 0 if one piece is the whole */
    size_t count;
};

/* One address, and the memory for the texts that describe values there. */
struct probe_site {
    struct target *target;
    struct probe_place place;
    struct arena *arena;
};

struct storage storage_of_die(struct probe_site *site, Dwarf_Die *variable);

/* The expression in a variable's DW_AT_location that holds at the site. */
bool location_at(struct probe_site *site, Dwarf_Die *variable, Dwarf_Attribute *list,
                 Dwarf_Op **ops, size_t *count);

/* Whether the DWARF gives one place in the frame, which holds only after the prologue. */
bool storage_is_frame_slot(Dwarf_Die *variable);
/* Whether that place is above the return address, where the caller has put it. */
bool storage_is_callers_slot(Dwarf_Die *function, Dwarf_Die *variable);

/* Where the calling convention has a parameter at a function's entry; nowhere if that is unsure. */
struct storage storage_of_parameter(struct probe_site *site, const struct type *function,
                                    size_t index);

struct storage storage_of_result(void);
/* The same for a struct; nowhere unless the calling convention has it in the ordinary registers. */
struct storage storage_of_small_result(const struct probe_site *site, struct type type);
struct storage storage_of_symbol(const struct target_symbol *symbol);

/* The `size` bytes at `offset`, if one piece holds them all. */
struct fetch storage_part(const struct storage *storage, uint64_t offset, uint64_t size);
struct storage storage_whole(struct fetch fetch);
bool storage_is_available(const struct storage *storage);

/* What the fetched pointer points to. */
struct fetch fetch_follow(struct probe_site *site, struct fetch pointer);

/* The fetch in the kernel's syntax, or NULL if that cannot express it. */
const char *fetch_format(struct probe_site *site, const struct fetch *fetch);

/* The kernel's name for a DWARF register, "%di"; or NULL. */
const char *register_name(unsigned machine, uint64_t number, struct arena *arena);
/* The same for an assembler's name, such as "edi" or "w0". */
const char *register_from_assembler(unsigned machine, const char *name, struct arena *arena);
/* The same for the register in which C passes its word of this index, from 0. */
const char *register_of_argument(unsigned machine, uint64_t index, struct arena *arena);
