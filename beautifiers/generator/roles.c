#include "roles.h"

#include <ctype.h>
#include <inttypes.h>

#include "abi/subcalls.h"
#include "decode/value.h"

enum operand_use {
    USE_END,
    USE_FILE,
    USE_TARGET,
    USE_BOTH_FILES,
    USE_BUFFER,
    USE_COUNT,
    USE_FLAGS,
    USE_TEXT,
};

static const struct role {
    const char *word;
    uint32_t bits;
    unsigned required;
    enum operand_use uses[4];
} roles[] = {
    {"opens", ROLE_OPENS, 1, {USE_BUFFER}},
    {"opens_path", ROLE_OPENS_PATH, 0, {USE_FLAGS}},
    {"opens_slot", ROLE_OPENS, 1, {USE_TARGET}},
    {"cloexec", ROLE_TAKES_CLOEXEC, 0, {USE_FLAGS}},
    {"closes", ROLE_CLOSES, 1, {USE_FILE}},
    {"closes_range", ROLE_CLOSES_RANGE, 3, {USE_FILE, USE_TARGET, USE_FLAGS}},
    {"duplicates", ROLE_DUPLICATES, 1, {USE_FILE, USE_TARGET, USE_FLAGS}},
    {"controls_descriptor", ROLE_CONTROLS_DESCRIPTOR, 1, {USE_FILE}},
    {"controls_device", ROLE_CONTROLS_DEVICE, 1, {USE_FILE}},
    {"reads", ROLE_READS | ROLE_RECURS, 2, {USE_FILE, USE_BUFFER, USE_COUNT}},
    {"writes", ROLE_WRITES | ROLE_RECURS, 2, {USE_BOTH_FILES, USE_BUFFER, USE_COUNT}},
    {"copies", ROLE_READS | ROLE_WRITES | ROLE_RECURS, 3, {USE_FILE, USE_TARGET, USE_COUNT}},
    {"receives_messages", ROLE_RECEIVES_MESSAGES | ROLE_RECURS, 2, {USE_FILE, USE_BUFFER}},
    {"sends_messages",
     ROLE_SENDS_MESSAGES | ROLE_RECURS,
     2,
     {USE_BOTH_FILES, USE_BUFFER, USE_COUNT}},
    {"forks", ROLE_FORKS, 0, {USE_FLAGS}},
    {"executes", ROLE_EXECUTES, 0, {0}},
    {"never_returns", ROLE_NEVER_RETURNS, 0, {0}},
    {"ends_process", ROLE_ENDS_PROCESS, 0, {0}},
    {"unshares", ROLE_UNSHARES, 1, {USE_FLAGS}},
    {"changes_directory", ROLE_CHANGES_DIRECTORY, 0, {0}},
    {"sets_uid", ROLE_SETS_UID, 0, {0}},
    {"renames_task", ROLE_RENAMES_TASK, 0, {0}},
    {"maps", ROLE_MAPS, 0, {USE_FLAGS}},
    {"waits_idly", ROLE_WAITS_IDLY, 0, {0}},
    {"polls", ROLE_POLLS | ROLE_WAITS_IDLY | ROLE_RECURS, 0, {0}},
    {"idles_until", ROLE_IDLES_UNTIL, 1, {USE_BUFFER}},
    {"stop_interrupts", ROLE_STOP_INTERRUPTS, 0, {0}},
    {"resumes", ROLE_RESUMES, 0, {0}},
    {"takes_stack", ROLE_TAKES_STACK, 0, {0}},
    {"serves_uprobes", ROLE_SERVES_UPROBES, 0, {0}},
    {"recurs", ROLE_RECURS, 0, {0}},
    {"links", ROLE_LINKS, 0, {USE_TEXT}},
};

static bool holds_files(const struct type *type, bool in_memory)
{
    bool is_path = type->options & TYPE_LEADS_TO_PATH;
    bool is_descriptor =
        (type->code == TYPE_NUMBER || type->code == TYPE_BYTES) && type->kind == VALUE_DESCRIPTOR;
    bool holds = in_memory && (is_path || is_descriptor);

    for (size_t i = 0; i < type->choice_count; i++)
        holds |= holds_files(type->choices[i].type, in_memory);
    for (const struct member *member = type->members; member; member = member->next)
        holds |= member->type && holds_files(member->type, in_memory);
    return holds ||
           (type->inner && holds_files(type->inner, in_memory || type->code == TYPE_POINTER));
}

/* A directory is a descriptor that may be AT_FDCWD. It serves the next path, or else the last. */
static void find_directories(struct syscall *syscall, const struct type *list, unsigned word_size)
{
    int8_t directory = NO_ARGUMENT, path = NO_ARGUMENT;

    if (list->code == TYPE_SWITCH)
        find_directories(syscall, list->inner, word_size);
    for (size_t i = 0; i < list->choice_count; i++)
        find_directories(syscall, list->choices[i].type, word_size);
    for (const struct member *member = list->members; member; member = member->next) {
        const struct type *type = storage_of(member->type);
        int8_t index = (int8_t)(member->offset / word_size);

        if (member->role == MEMBER_SPLICED) {
            find_directories(syscall, type, word_size);
        } else if (member->value) {
            continue;
        } else if (type->options & TYPE_LEADS_TO_PATH) {
            syscall->directories[path = index] = directory;
            directory = NO_ARGUMENT;
        } else if (type->code == TYPE_NUMBER && type->kind == VALUE_DESCRIPTOR) {
            if (type->set)
                directory = index;
            else if (index == 0)
                syscall->file = 0;
        }
    }
    if (directory != NO_ARGUMENT && path != NO_ARGUMENT)
        syscall->directories[path] = directory;
}

void infer_roles(struct syscall *syscall, const struct type *signature, unsigned word_size)
{
    syscall->file = syscall->target = syscall->buffer = NO_ARGUMENT;
    syscall->count = syscall->flags = NO_ARGUMENT;
    memset(syscall->directories, NO_ARGUMENT, sizeof(syscall->directories));
    find_directories(syscall, signature, word_size);
    if (holds_files(signature, false))
        syscall->roles |= ROLE_FILES_IN_MEMORY;
    for (const struct member *member = signature->members; member; member = member->next)
        if (member->role == MEMBER_RESULT && member->type->code == TYPE_NUMBER &&
            member->type->kind == VALUE_DESCRIPTOR)
            syscall->roles |= ROLE_OPENS;
}

static void parse_operand(struct parser *parser, struct syscall *syscall,
                          const struct type *signature, enum operand_use use)
{
    const struct token *name = cursor_expect_word(&parser->at);
    const struct member *member = find_member(signature, name->text);

    if (!member || use == USE_END)
        fail(name, "'%s' is no argument that this role can take", name->text);

    int8_t index = (int8_t)(member->offset / parser->word_size);
    int8_t *const places[] = {
        [USE_FILE] = &syscall->file,       [USE_TARGET] = &syscall->target,
        [USE_BOTH_FILES] = &syscall->file, [USE_BUFFER] = &syscall->buffer,
        [USE_COUNT] = &syscall->count,     [USE_FLAGS] = &syscall->flags,
    };

    if (use == USE_TEXT)
        syscall->directories[index] = NOT_LOOKED_UP;
    else
        *places[use] = index;
    if (use == USE_BOTH_FILES)
        syscall->target = index;
}

/* A subcall's name is that of its code, in lower case and without the prefix. */
static void parse_multiplexer(struct emitter *emitter, struct parser *parser, unsigned number)
{
    struct text *out = &emitter->multiplexers;

    cursor_expect(&parser->at, "(");

    const struct token *word = parser->at.token;
    const struct set *codes = parse_type(parser)->set;

    if (!codes || !codes->count || parser->abi != ABI_I386)
        fail(word, "a multiplexer is a call of i386, with a set of codes");
    cursor_expect(&parser->at, ")");
    text_printf(out, "{%u,%#" PRIx64 ",{", number,
                codes->items->mask ? constant_value(parser, codes->items->mask) : UINT32_MAX);
    for (const struct set_item *item = codes->items; item < codes->items + codes->count; item++) {
        text_printf(out, "[%" PRIu64 "]=\"", constant_value(parser, item->number->expression));
        for (const char *at = item->number->name->text + item->prefix_length; *at; at++)
            text_add_char(out, (char)tolower(*at));
        text_add(out, "\",");
    }
    text_add(out, "}},\n");
}

static void parse_wait(struct cursor *at, struct syscall *syscall)
{
    /* In the order of enum syscall_wait. */
    static const char *const words[] = {"futex_word", "file_lock", "child", "child_id",
                                        "pollfds",    "fd_sets",   "epoll", "connection"};

    cursor_expect(at, "(");
    for (syscall->waits = 1; !cursor_accept(at, words[syscall->waits - 1]); syscall->waits++)
        if (syscall->waits == ARRAY_SIZE(words))
            fail(at->token, "'%s' is nothing that a call waits on", at->token->text);
    cursor_expect(at, ")");
}

static void parse_path_uses(struct cursor *at, struct syscall *syscall)
{
    /* In the order of enum path_use. */
    static const char *const words[] = {"search",    "write",     "read",     "change",
                                        "create",    "exclusive", "remove",   "nofollow",
                                        "directory", "program",   "as_asked", "device"};
    size_t path = 0;

    cursor_expect(at, "(");
    while (!cursor_accept(at, ")")) {
        size_t use = 0;

        path += cursor_accept(at, ",");
        while (use < ARRAY_SIZE(words) && !cursor_accept(at, words[use]))
            use++;
        if (use == ARRAY_SIZE(words) || path >= ARRAY_SIZE(syscall->path_uses))
            fail(at->token, "expected a use of one of two paths, such as 'write'");
        syscall->path_uses[path] |= (uint16_t)(1 << use);
    }
}

bool parse_role(struct emitter *emitter, struct parser *parser, struct syscall *syscall,
                const struct type *signature, unsigned number)
{
    struct cursor *at = &parser->at;
    const struct token *word = at->token;
    const struct role *role = roles;
    unsigned count = 0;

    if (cursor_accept(at, "multiplexes")) {
        syscall->roles |= ROLE_MULTIPLEXES;
        parse_multiplexer(emitter, parser, number);
        return true;
    }
    if (cursor_accept(at, "waits_on")) {
        parse_wait(at, syscall);
        return true;
    }
    if (cursor_accept(at, "uses_path")) {
        parse_path_uses(at, syscall);
        return true;
    }
    if (cursor_accept(at, "delivers_error"))
        return syscall->delivers_error = true;
    if (cursor_accept(at, "uses_ring"))
        return syscall->uses_ring = true;
    while (!cursor_accept(at, role->word))
        if (++role == roles + ARRAY_SIZE(roles))
            return false;
    syscall->roles |= role->bits;
    if (role->bits & ROLE_DUPLICATES)
        syscall->roles &= ~(uint32_t)ROLE_OPENS;
    if (cursor_accept(at, "(")) {
        do
            parse_operand(parser, syscall, signature, role->uses[count++]);
        while (cursor_accept(at, ","));
        cursor_expect(at, ")");
    }
    if (count < role->required)
        fail(word, "'%s' takes at least %u of the call's arguments", word->text, role->required);
    return true;
}

void emit_superseded(struct emitter *emitter, const struct sources *sources,
                     const struct declaration *declaration)
{
    struct cursor at = {.token = declaration->name + 1};

    cursor_expect(&at, "by");
    text_printf(&emitter->superseded, "{\"%s\",\"", declaration->name->text);
    do {
        const struct token *name = cursor_expect_word(&at);

        if (!sources_find(sources, name->text, ~0U, true))
            fail(name, "unknown syscall '%s'", name->text);
        text_printf(&emitter->superseded, "%s%s", name->text, token_is(at.token, ",") ? "," : "");
    } while (cursor_accept(&at, ","));
    text_add(&emitter->superseded, "\"},\n");
}

void emit_labels(struct emitter *emitter, const struct sources *sources,
                 const struct declaration *declaration, enum abi abi)
{
    struct cursor at = {.token = declaration->name + 1};

    if (!sources_find(sources, declaration->name->text, ~0U, true))
        fail(declaration->name, "unknown syscall '%s'", declaration->name->text);
    if (abi != 0) /* one list serves all */
        return;
    text_printf(&emitter->labels, "\"\\n%s ", declaration->name->text);
    if (cursor_accept(&at, "for")) {
        while (!cursor_accept(&at, ":"))
            text_printf(&emitter->labels, ":%s ", cursor_expect_word(&at)->text);
    }
    do {
        text_printf(&emitter->labels, " %s=", cursor_expect_word(&at)->text);
        cursor_expect(&at, "=");
        text_add(&emitter->labels, cursor_expect_word(&at)->text);
    } while (cursor_accept(&at, ","));
    text_add(&emitter->labels, "\"\n");
}

void emit_served(struct emitter *emitter, const struct sources *sources,
                 const struct declaration *declaration, enum abi abi)
{
    struct cursor at = {.token = declaration->name + 1};

    do {
        const struct token *name = cursor_expect_word(&at);
        const struct token *rest = cursor_accept(&at, "=") ? cursor_expect_word(&at) : name;

        if (!sources_find(sources, name->text, 1U << abi, true))
            fail(name, "unknown syscall '%s'", name->text);
        text_printf(&emitter->served, "{%d,\"%s\",\"", abi, name->text);
        if (!token_is(declaration->name, "none"))
            text_printf(&emitter->served, "%s_%s", declaration->name->text, rest->text);
        text_add(&emitter->served, "\"},\n");
    } while (cursor_accept(&at, ","));
}
