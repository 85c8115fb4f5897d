/* A tracepoint's format file: where its fields are, and what its print format says they mean. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

enum {
    EVENT_FORMAT_LIMIT = 256 << 10, /* bytes of text */
};

enum field_shape {
    FIELD_NUMBER,   /* of 1, 2, 4 or 8 bytes */
    FIELD_ARRAY,    /* `size` bytes in place; or, if that is 0, up to the event's end */
    FIELD_DYNAMIC,  /* __data_loc */
    FIELD_RELATIVE, /* __rel_loc */
};

enum field_meaning {
    MEANS_NUMBER,
    MEANS_HEX,
    MEANS_POINTER,
    MEANS_CODE, /* an address that a symbol may name */
    MEANS_TEXT,
    MEANS_FLAGS, /* by `names` */
    MEANS_ENUM,
    MEANS_MODE,
    MEANS_DEVICE, /* the kernel's own dev_t */
    MEANS_IP_ADDRESS,
    MEANS_SOCKET_ADDRESS,
    MEANS_FLOAT,
    MEANS_CAPABILITY,
    MEANS_CAPABILITIES,  /* a set of them */
    MEANS_ERROR_POINTER, /* one of the kernel's pointers, which may hold an errno */
};

struct field_name {
    const char *name;
    uint64_t value;
};

struct event_field {
    const char *name;
    const char *type; /* as declared: "unsigned long", "char[16]" */
    uint32_t offset, size;
    uint8_t element_size; /* 1, 2, 4 or 8 */
    uint8_t shape, meaning;
    bool is_signed;
    bool is_common;     /* one of the common_* fields that every event starts with */
    uint8_t value_bits; /* of a float, or of a signed number in an unsigned field; else 0 */
    const char *member; /* "at.x" for a part of a struct that a probe has taken apart; or NULL */
    uint32_t bit;       /* in the masks of a struct probe_fields; or 0 */
    const struct field_name *names;
    size_t name_count;
};

struct event_format {
    const char *name; /* without its group */
    uint64_t id;
    struct event_field *fields;
    size_t field_count;
    bool has_code; /* some field is MEANS_CODE */
    bool is_printable;
    struct print_piece *pieces; /* its "print fmt", parsed */
    struct arena memory;
};

/* Takes any bytes, and the enums of tracefs/field_names.h. NULL if they are not a format. */
struct event_format *event_format_parse(const char *text, size_t length);
void event_format_free(struct event_format *format);

/* Or NULL. */
const struct event_field *event_format_field(const struct event_format *format, const char *name);

/* Whether a probe could not read the memory that the field was to hold. */
bool event_field_is_unreadable(const struct event_field *field, const uint8_t *raw, size_t size);

/* Where a field's data is in an event's bytes; NULL if it is absent, or not all within them. */
const uint8_t *event_field_bytes(const struct event_field *field, const uint8_t *raw, size_t size,
                                 size_t *length);

/* One number of `element_size` bytes, sign-extended if the field is signed. */
uint64_t event_field_element(const struct event_field *field, const uint8_t *bytes);

/* The value of a FIELD_NUMBER; 0 if `field` is NULL or lies outside the bytes. */
uint64_t event_field_number(const struct event_field *field, const uint8_t *raw, size_t size);

/* Turns the bytes of an event from a machine of the other byte order into this one's. */
void event_format_swap(const struct event_format *format, uint8_t *raw, size_t size);
