#include "decode/notes.h"

#include "record/note.h"

enum field_type {
    NUMBER,
    MODE,
    ERRNO,
    CAPABILITY,
    SYMBOL, /* an address, which a CHUNK_SYMBOL of the same record names */
    TEXT,
};

static const struct note_type {
    enum note_kind kind;
    const char *name, *sentence;
    struct note_field {
        const char *name;
        enum field_type type;
    } fields[MAX_NOTE_FIELDS];
} types[] = {
    /* Why a call failed. */
    {NOTE_LIMIT, "limit", "{limit} is {value}", {{"value", NUMBER}, {"limit", TEXT}}},

    /* Why it was slow. */

    /* Where in the kernel its errno began. */
};

static struct value text_value(const char *text, size_t length)
{
    return (struct value){
        .kind = VALUE_STRING, .bytes = (const uint8_t *)text, .count = (uint32_t)length};
}

static const char *name_of_number(enum field_type type, uint64_t number)
{
    const struct constant *capability =
        type == CAPABILITY
            ? constant_set_choose(constant_set_find(ABI_NATIVE, "capability"), number)
            : NULL;

    if (type == ERRNO && number <= LARGEST_ERRNO)
        return errno_name((int)number);
    return capability ? capability->name : NULL;
}

static struct value number_value(enum field_type type, uint64_t number, const struct record *record)
{
    const char *name = name_of_number(type, number);
    struct value value = {.kind = type == MODE     ? VALUE_MODE
                                  : type == SYMBOL ? VALUE_ADDRESS
                                                   : VALUE_UNSIGNED,
                          .size = sizeof(number),
                          .raw = number};

    FOR_EACH_CHUNK(chunk, record)
        if (type == SYMBOL && chunk->kind == CHUNK_SYMBOL && chunk->address == number)
            value.symbol = chunk;
    return name ? text_value(name, strlen(name)) : value;
}

static void read_fields(struct note *note, const struct note_type *type,
                        const struct record *record)
{
    const uint64_t *number = chunk_data(note->chunk);
    const uint64_t *numbers_end =
        number + MIN(note->chunk->address, note->chunk->length / sizeof(*number));
    const char *text = (const char *)numbers_end, *end = (const char *)number + note->chunk->length;
    size_t count = 0;

    for (size_t i = 0; i < MAX_NOTE_FIELDS && type->fields[i].name; i++) {
        struct value *value = &note->storage[count];

        if (type->fields[i].type == TEXT) {
            *value = text_value(text, strnlen(text, (size_t)(end - text)));
            text += MIN((size_t)value->count + 1, (size_t)(end - text));
            if (!value->count)
                continue;
        } else if (number == numbers_end || *number++ == NOTE_UNKNOWN) {
            continue;
        } else {
            *value = number_value(type->fields[i].type, number[-1], record);
        }
        value->name = type->fields[i].name;
        if (count++)
            value[-1].next = value;
    }
    note->fields = count ? note->storage : NULL;
}

bool note_next(const struct operation *operation, struct note *note)
{
    for (;;) {
        const struct record *record =
            note->is_in_exit ? &operation->exit->header : &operation->enter->header;

        if (!(note->chunk = chunk_next(record, note->chunk))) {
            if (note->is_in_exit || !operation->exit)
                return false;
            note->is_in_exit = true;
            continue;
        }
        for (size_t i = 0; note->chunk->kind == CHUNK_NOTE && i < ARRAY_SIZE(types); i++) {
            if (types[i].kind != note->chunk->argument)
                continue;
            note->kind = types[i].name;
            note->sentence = types[i].sentence;
            note->was_looked_up = note->chunk->phase == NOTE_LOOKED_UP;
            read_fields(note, &types[i], record);
            return true;
        }
    }
}

const struct value *note_field(const struct note *note, const char *name, size_t length)
{
    FOR_EACH_VALUE(field, note->fields)
        if (strncmp(field->name, name, length) == 0 && !field->name[length])
            return field;
    return NULL;
}
