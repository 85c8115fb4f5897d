/*
 * For the hand-written decoders in src/decode/syscalls/. `TYPE via NAME(operands)` in a description
 * decodes TYPE, and then gives the value to decode_NAME(). That returns the same value, another
 * one, or NULL to leave the member out. It is not called for memory that is missing.
 *
 * Captured bytes are untrusted and need not be aligned.
 */
#pragma once

#include "decode/call.h"
#include "decoders.h"
#include "forms.h"

struct decoding {
    struct arena arena;
    struct decode_options options;
    enum abi abi;
    unsigned word_size;
    const uint64_t *arguments; /* the registers; NULL for a signal */
    const struct task *task;   /* the caller; or NULL */
    int64_t result;            /* 0 before the call has returned */
    int64_t wall_offset;       /* as in struct record_session */
    bool has_returned;
    enum chunk_phase phase; /* in which memory and descriptors are looked up */
};

#define DECODER(name)                                                                         \
    struct value *decode_##name(struct decoding *decoding UNUSED, struct value *value UNUSED, \
                                const uint64_t *operands UNUSED)
#define DECLARE_DECODER(name) DECODER(name);
FOR_EACH_DECODER(DECLARE_DECODER)

/* `length` bytes that the plan copied from `address`, or NULL. */
const void *decoding_read(struct decoding *decoding, uint64_t address, size_t length);

/*
 * Bytes as an enum, a flag set or an exported type; NULL if they are too few. All but a number is
 * also NULL once a call has taken too much work.
 */
struct value *decode_bytes_as(struct decoding *decoding, const char *type, const void *bytes,
                              size_t length);
/* The same for a number, also one that is a pointer. */
struct value *decode_number_as(struct decoding *decoding, const char *type, uint64_t number);

/* The address of memory that could not be read. */
struct value *decoding_unreadable(struct decoding *decoding, uint64_t address);
/* The length of a buffer that `is partial`, with what could not be read. */
size_t value_stated_length(const struct value *buffer);
/* A part of such a buffer as a payload of that exported type. NULL only if it is empty. */
struct value *decode_payload_as(struct decoding *decoding, const char *type,
                                const struct value *buffer, size_t offset, size_t length);
/* The name that a generic netlink family had at the time of the call; or NULL. */
const char *decoding_generic_family(struct decoding *decoding, uint64_t id);
/* Makes `value` the number `whole`, whose high bits have the names of `prefix`. */
void decoding_prefix_names(struct decoding *decoding, struct value *value,
                           const struct value *prefix, uint64_t whole);

/* With the name that the plan captured for it, if any. */
struct value *decoding_descriptor(struct decoding *decoding, int32_t fd);
/* Of a descriptor that was captured as a netlink socket; else -1. */
int decoding_netlink_protocol(struct decoding *decoding, int32_t fd);
/* A VALUE_STRING that is cut at the string limit. It points into `bytes`. */
struct value *decoding_buffer(struct decoding *decoding, const void *bytes, size_t length);

static inline struct value *decoding_value(struct decoding *decoding, enum value_kind kind,
                                           uint64_t raw)
{
    struct value *value = value_new(&decoding->arena, kind, raw);

    value->size = sizeof(raw);
    return value;
}

/* Adds to a struct or array, and returns the child. A NULL child is skipped. */
struct value *value_append(struct value *parent, const char *name, struct value *child);
/* A struct's field, or NULL. */
struct value *value_field(const struct value *parent, const char *name);
/* Drops the other elements of an array. */
void value_keep_first(struct value *array, uint32_t count);

/* Makes a number a constant that no description has. */
void decoding_give_name(struct decoding *decoding, struct value *value, const char *name);
/* A text of at most 1,023 bytes, which lives as long as the values. */
__attribute__((format(printf, 2, 3))) const char *decoding_printf(struct decoding *decoding,
                                                                  const char *format, ...);
