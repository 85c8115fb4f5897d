/* What the files of the event decoder ask of each other. */
#pragma once

#include "base/text.h"
#include "decode/event.h"
#include "tracefs/event_format.h"

/* The bytes of one event, and where to put its values. */
struct event_bytes {
    struct arena *arena;
    const struct record *record;
    const uint8_t *raw;
    size_t size;
};

/* How to decode one field. */
struct field_step {
    struct event_field field;
    enum value_kind kind; /* of a number or an element */
    uint16_t flags;
    bool may_be_errno;
    const struct constant *constants;
    /* For a member: the names of the structs around it, outermost first, and then its own. */
    const char **path;
    size_t depth; /* how many structs */
};

/* event_names.c. The first gives NULL for a number without a name, which the second takes. */
const struct constant *field_constant(const struct field_step *step, uint64_t number);
void field_name_one(struct arena *arena, struct value *value, const struct constant *constant);
/* As the kernel does: in the table's order, each name taking its bits with it. */
void field_name_flags(struct arena *arena, const struct field_step *step, struct value *value);
/* For MEANS_CAPABILITY and MEANS_CAPABILITIES. */
void field_name_capabilities(struct arena *arena, struct value *value, bool is_set);
/* Makes -2 "-ENOENT". */
void field_name_errno(struct arena *arena, struct value *value);

/* event_fields.c: how to turn a format's fields into values. */
struct field_plan;

/* `format` outlives the plan, which is in `arena`. */
const struct field_plan *field_plan_new(struct arena *arena, const struct event_format *format);
const struct value *field_plan_run(const struct field_plan *plan, const struct event_bytes *event);

/* An address, with the record's symbol for it if there is one. */
struct value *event_address_value(const struct event_bytes *event, uint64_t address);

/* event_function.c. The first gives the members that an event with EVENT_CHANGES has. */
const struct value *changes_decode(const struct field_plan *plan, const struct event_bytes *event);
void function_decode(const struct event_format *format, const struct field_plan *plan,
                     const struct operation *call, struct arena *arena,
                     struct decoded_call *decoded);

/* event_aux.c */
const char *aux_notice_name(uint32_t notice);
const struct value *aux_decode(struct arena *arena, const struct record_aux *aux, const char *pmu);

/* Appends a named value to a list. */
static inline struct value *value_link(struct value ***tail, const char *name, struct value *value)
{
    value->name = name;
    **tail = value;
    *tail = &value->next;
    return value;
}
