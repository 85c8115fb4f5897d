#include "decode/notes.h"

#include "record/note.h"

enum field_type {
    NUMBER,
    MODE,
    ERRNO,
    CAPABILITY,
    WAKER,
    SOFTIRQ,
    SYMBOL, /* an address, which a CHUNK_SYMBOL of the same record names */
    TEXT,
};

/* Of each note about one file. */
#define FILE_FIELDS                                                                                \
    {"mode", MODE}, {"owner_uid", NUMBER}, {"owner_gid", NUMBER}, {"uid", NUMBER}, {"path", TEXT}, \
        {"link", TEXT}, {"owner", TEXT},                                                           \
    {                                                                                              \
        "group", TEXT                                                                              \
    }
#define THE_FILE "{path} ({mode} {owner}:{group})"
#define BY_LINK "[, reached by the link {link}]"

static const struct note_type {
    enum note_kind kind;
    const char *name, *sentence;
    struct note_field {
        const char *name;
        enum field_type type;
    } fields[MAX_NOTE_FIELDS];
} types[] = {
    /* Why a call failed. */
    {NOTE_LIMIT,
     "limit",
     "{limit} is {value}[, with {used} in use]",
     {{"value", NUMBER}, {"used", NUMBER}, {"limit", TEXT}}},
    {NOTE_UNDER_LIMIT,
     "under_limit",
     "not {limit}, which is {value}, with {used} in use",
     {{"value", NUMBER}, {"used", NUMBER}, {"limit", TEXT}}},
    {NOTE_PERMISSION,
     "permission",
     "uid {uid} may not {access} " THE_FILE "[, by the ACL entry {acl}]" BY_LINK,
     {FILE_FIELDS, {"access", TEXT}, {"acl", TEXT}}},
    {NOTE_PERMITTED, "permitted", "the modes, ACLs and mounts along the path allow it", {{0}}},
    {NOTE_MISSING, "missing", "{path} does not exist" BY_LINK, {{"path", TEXT}, {"link", TEXT}}},
    {NOTE_DELETED, "deleted", "the directory {path} has been deleted", {{"path", TEXT}}},
    {NOTE_EXISTS, "exists", THE_FILE " exists already" BY_LINK, {FILE_FIELDS}},
    {NOTE_NOT_DIRECTORY, "not_directory", THE_FILE " is not a directory" BY_LINK, {FILE_FIELDS}},
    {NOTE_NOT_REGULAR, "not_regular", THE_FILE " is not a regular file" BY_LINK, {FILE_FIELDS}},
    {NOTE_IMMUTABLE, "immutable", THE_FILE " is immutable" BY_LINK, {FILE_FIELDS}},
    {NOTE_LINK,
     "link",
     THE_FILE " is a symbolic link, which the call does not follow",
     {FILE_FIELDS}},
    {NOTE_LINK_LOOP,
     "link_loop",
     "the links go on after 40 of them, with {path} -> {target}",
     {{"path", TEXT}, {"target", TEXT}}},
    {NOTE_MOUNT,
     "mount",
     "{path} is on the {option} mount {mount}[ ({type})]",
     {{"path", TEXT}, {"mount", TEXT}, {"option", TEXT}, {"type", TEXT}}},
    {NOTE_INTERPRETER,
     "interpreter",
     "the {format} {path} needs the interpreter {interpreter}",
     {{"path", TEXT}, {"interpreter", TEXT}, {"format", TEXT}}},
    {NOTE_CAPABILITY,
     "capability",
     "lacks {capability}[ outside its user namespace, {user_namespace}]",
     {{"capability", CAPABILITY}, {"user_namespace", NUMBER}}},
    {NOTE_SECCOMP, "seccomp", "a seccomp filter refused it", {{0}}},
    {NOTE_SECURITY_MODULE,
     "security_module",
     "{module} refused it[, for {object}]",
     {{"module", TEXT}, {"object", TEXT}}},
    {NOTE_SECURITY_HOOK,
     "security_hook",
     "a security module refused it, in {hook}",
     {{"hook", TEXT}}},
    {NOTE_MESSAGE,
     "message",
     "the kernel said ({from}): {message}",
     {{"message", TEXT}, {"from", TEXT}}},
    {NOTE_HOLDER,
     "holder",
     "a {state} socket[ of {comm}/{pid}] holds the address[, on port {port}]",
     {{"port", NUMBER}, {"pid", NUMBER}, {"inode", NUMBER}, {"comm", TEXT}, {"state", TEXT}}},
    {NOTE_DROP, "drop", "this machine dropped its packet: {reason}", {{"reason", TEXT}}},
    {NOTE_RESET, "reset", "its peer on this machine sent a reset: {reason}", {{"reason", TEXT}}},
    {NOTE_DELIVERED,
     "delivered",
     "fails with {errno}, delivered by {by}",
     {{"errno", ERRNO}, {"by", TEXT}}},

    /* Why it was slow. */
    {NOTE_TIME,
     "time",
     "blocked[ {blocked:ms}][ or runnable {off_cpu:ms}][ in {waits} waits][, one of {wait:ms}]"
     "[ in {function}][, woken by {waker_name}/{waker_tid}]"
     "[{waker=hidden_task}, woken by a task outside weft's PID namespace]"
     "[{waker=kernel_thread}, woken by a kernel thread][{waker=timer}, woken by a timer]"
     "[{waker=device}, woken by the device {waker_name}][, woken by the {softirq} softirq]"
     "[{waker=interrupt}, woken by an interrupt][; runnable {runnable:ms}][; running {running:ms}]",
     {{"blocked", NUMBER},
      {"runnable", NUMBER},
      {"running", NUMBER},
      {"off_cpu", NUMBER},
      {"waits", NUMBER},
      {"wait", NUMBER},
      {"woken_before_end", NUMBER},
      {"waker", WAKER},
      {"waker_pid", NUMBER},
      {"waker_tid", NUMBER},
      {"softirq", SOFTIRQ},
      {"waker_name", TEXT},
      {"function", TEXT}}},

    /* Where in the kernel its errno began. */
    {NOTE_ORIGIN,
     "origin",
     "from {function}[, through {through:list}][; or from below it, where {earlier:list} gave the "
     "same errno][{watched=some}; or from a function that was not watched]",
     {{"function", TEXT}, {"through", TEXT}, {"earlier", TEXT}, {"watched", TEXT}}},
    {NOTE_NO_ORIGIN, "no_origin", "no watched kernel function was seen to return this", {{0}}},
};

static struct value text_value(const char *text, size_t length)
{
    return (struct value){
        .kind = VALUE_STRING, .bytes = (const uint8_t *)text, .count = (uint32_t)length};
}

static const char *name_of_number(enum field_type type, uint64_t number)
{
    static const char *const wakers[WAKER_KINDS] = {"unknown",       "task",     "hidden_task",
                                                    "kernel_thread", "timer",    "device",
                                                    "softirq",       "interrupt"};
    static const char *const softirqs[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                           "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    const struct constant *capability =
        type == CAPABILITY
            ? constant_set_choose(constant_set_find(ABI_NATIVE, "capability"), number)
            : NULL;

    if (type == WAKER && number < ARRAY_SIZE(wakers))
        return wakers[number];
    if (type == SOFTIRQ && number < ARRAY_SIZE(softirqs))
        return softirqs[number];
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

const struct chunk *note_stack(const struct operation *operation, enum side_stack role)
{
    if (operation->exit)
        FOR_EACH_CHUNK(chunk, &operation->exit->header)
            if (chunk->kind == CHUNK_SIDE_STACK && chunk->length && chunk->argument == role)
                return chunk;
    return NULL;
}
