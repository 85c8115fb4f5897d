#include "filter/path_match.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/alloc.h"
#include "decode/call.h"
#include "filter/call_rules.h"
#include "filter/fields.h"
#include "filter/peer_match.h"
#include "filter/wanted_files.h"
#include "forms.h"
#include "record/chunks.h"

enum {
    /* A source may have run out of room in a record of this size, and left descriptors unnamed. */
    CROWDED_RECORD = 64 << 10,
};

struct path_match {
    const struct filter_options *options;
    struct wanted_files *files; /* NULL without -P, and until a recording has named its machine */
    struct call_decoder *decoder;
    uint64_t unsure_calls;

    /* What is known of the call that is being filtered. */
    const struct item *item;
    const struct record *records[2]; /* the second is NULL until it returns */
    const struct decoded_call *decoded;
    struct id_list wanted; /* the descriptors in its records that are for a wanted file */
    unsigned ignored;      /* bit N: the kernel does not look at the directory in register N */
    bool is_unsure, starts_deep; /* the latter if a path of it starts in a DESCRIPTOR_CUT */
};

struct path_match *path_match_new(const struct filter_options *options, struct decoders *decoders)
{
    if (!options->path_count && !options->peer_count && !options->by_descriptors)
        return NULL;

    struct path_match *match = xcalloc(1, sizeof(*match));

    match->options = options;
    if (options->path_count && !options->replay)
        match->files = wanted_files_new(options, true);
    match->decoder =
        decoders_for_calls(decoders, &(struct decode_options){.verbose = true,
                                                              .string_limit = DEFAULT_STRING_LIMIT,
                                                              .array_limit = FILTER_ARRAY_LIMIT});
    return match;
}

void path_match_free(struct path_match *match)
{
    if (match->files)
        wanted_files_free(match->files);
    id_list_free(&match->wanted);
    free(match);
}

void path_match_add_wants(const struct path_match *match, struct capture_wants *wants)
{
    wants->paths = wants->memory = true;
    wants->array_limit = MAX(wants->array_limit, (uint32_t)FILTER_ARRAY_LIMIT);
    if (match->options->path_count)
        wants->working_directory = wants->file_identities = true;
    if (match->options->path_count || match->options->peer_count) {
        wants->descriptors = true;
        wants->bare_results = false;
    }
}

static const struct decoded_call *decoded(struct path_match *match)
{
    if (!match->decoded)
        match->decoded = decode_call(match->decoder, match->item);
    return match->decoded;
}

static bool holds(struct path_match *match, enum filter_verdict verdict)
{
    match->is_unsure |= verdict == VERDICT_PENDING;
    return verdict == VERDICT_YES;
}

/* What could not be read at entry may come with the exit. */
static const struct chunk *find_chunk(const struct path_match *match, enum chunk_kind kind,
                                      uint64_t address)
{
    for (size_t i = 0; i < ARRAY_SIZE(match->records) && match->records[i]; i++)
        FOR_EACH_CHUNK(chunk, match->records[i])
            if (chunk->kind == kind && chunk->address == address && chunk->status == CHUNK_COMPLETE)
                return chunk;
    return NULL;
}

static struct path_text span_from(const struct chunk *chunk, size_t offset)
{
    if (!chunk || chunk->length <= offset)
        return (struct path_text){"", 0};
    return (struct path_text){(const char *)chunk_data(chunk) + offset, chunk->length - offset};
}

/* A unix socket's path is the address that it is bound to. */
static struct named_descriptor open_file_of(const struct path_match *match,
                                            const struct chunk *chunk)
{
    struct named_descriptor file = {
        .path = {"", 0}, .head = {"", 0}, .tid = match->records[0]->tid};

    if (!chunk || chunk->length < sizeof(*file.info))
        return file;
    file.info = chunk_data(chunk);
    if (file.info->flags & DESCRIPTOR_CUT)
        file.head = span_from(find_chunk(match, CHUNK_PATH_HEAD, chunk->address), 0);
    else if (file.info->kind == DESCRIPTOR_PATH)
        file.path = span_from(chunk, sizeof(*file.info));
    else if (file.info->kind == DESCRIPTOR_SOCKET)
        file.path = span_from(chunk, sizeof(*file.info) + sizeof(struct socket_info));
    return file;
}

static bool path_is_wanted(struct path_match *match, int32_t fd, struct path_text name)
{
    struct named_descriptor start =
        open_file_of(match, find_chunk(match, CHUNK_DESCRIPTOR, (uint64_t)fd));

    match->starts_deep |= start.info && start.info->flags & DESCRIPTOR_CUT;
    return match->files &&
           holds(match, wanted_files_judge_path(
                            match->files, fd == AT_FDCWD && !start.info ? NULL : &start, name));
}

static bool resolves_in_root(struct path_match *match, const struct syscall *syscall)
{
    const struct value *how, *resolve = NULL;

    if (syscall->roles & ROLE_OPENS_PATH && syscall->flags == NO_ARGUMENT)
        resolve = value_find(decoded(match)->arguments, "how.resolve", &how);
    return resolve && resolve->raw & RESOLVE_IN_ROOT;
}

static bool path_argument_is_wanted(struct path_match *match, const struct syscall *syscall,
                                    unsigned place)
{
    const uint64_t *args = match->item->operation->enter->args;
    const struct chunk *chunk = find_chunk(match, CHUNK_STRING, args[place]);
    struct path_text name = span_from(chunk, 0);
    int8_t directory = syscall->directories[place];

    if (!chunk || directory == NOT_LOOKED_UP)
        return false;
    if (directory == NO_ARGUMENT)
        return path_is_wanted(match, AT_FDCWD, name);
    if (name.text[0] == '/' && resolves_in_root(match, syscall))
        while (name.length && name.text[0] == '/')
            name = (struct path_text){name.text + 1, name.length - 1};
    else if (name.text[0] == '/')
        match->ignored |= 1U << directory;
    return path_is_wanted(match, (int32_t)args[directory], name);
}

/*
 * /proc has no name for a very deep file, so it is known by the open that gave it. Such an open
 * passes only once it has returned.
 */
static bool follow_open(struct path_match *match)
{
    const struct record_exit *exit = match->item->operation->exit;
    const struct chunk *opened = exit && exit->result >= 0
                                     ? find_chunk(match, CHUNK_DESCRIPTOR, (uint64_t)exit->result)
                                     : NULL;
    struct named_descriptor file = open_file_of(match, opened);

    if (file.info && file.info->flags & DESCRIPTOR_CUT)
        wanted_files_add(match->files, file.info);
    return !match->starts_deep || match->item->kind != ITEM_ENTERED;
}

static void find_wanted_descriptors(struct path_match *match, const struct record *record)
{
    FOR_EACH_CHUNK(chunk, record) {
        if (chunk->kind != CHUNK_DESCRIPTOR || (int64_t)chunk->address == AT_FDCWD)
            continue;
        if (match->options->peer_count && peer_matches_descriptor(match->options, chunk))
            id_list_add(&match->wanted, (uint32_t)chunk->address);
        if (!match->files)
            continue;

        struct named_descriptor file = open_file_of(match, chunk);
        enum filter_verdict verdict = wanted_files_judge_open(match->files, &file);

        /* An open was already matched by its path. */
        match->is_unsure |= verdict == VERDICT_PENDING &&
                            !(match->item->operation->syscall->roles & ROLE_OPENS_PATH);
        if (verdict == VERDICT_YES)
            id_list_add(&match->wanted, (uint32_t)chunk->address);
    }
}

static bool is_crowded(const struct record *record)
{
    return record && record->size >= CROWDED_RECORD;
}

static bool value_is_wanted(struct path_match *match, const struct value *value, bool is_input,
                            bool is_nested)
{
    if (value->kind == VALUE_DESCRIPTOR) {
        if (value->flags & VALUE_IGNORED || (int64_t)value->raw < 0)
            return false;
        match->is_unsure |= (match->files || match->options->peer_count) && !value->descriptor &&
                            (is_crowded(match->records[0]) || is_crowded(match->records[1]));
        return id_list_has(&match->wanted, (uint32_t)value->raw) ||
               (is_input && id_set_has(&match->options->descriptors, (uint32_t)value->raw));
    }
    if (value->kind == VALUE_PATH)
        return is_nested && value->count &&
               (is_input || (value->form == FORM_unix_path && value->bytes[0] == '/')) &&
               path_is_wanted(match, AT_FDCWD,
                              (struct path_text){(const char *)value->bytes, value->count});
    if (value->kind != VALUE_STRUCT && value->kind != VALUE_ARRAY && value->kind != VALUE_CHANGE)
        return false;
    if (peer_matches_value(match->options, value))
        return true;
    if (value->kind == VALUE_ARRAY && value->flags & VALUE_CUT)
        match->is_unsure |=
            is_nested ? value->children && value->children->kind == VALUE_DESCRIPTOR
                      : syscall_has_role(match->item->operation->syscall, ROLE_FILES_IN_MEMORY);
    FOR_EACH_VALUE(child, value->children)
        if (value_is_wanted(match, child, is_input, true))
            return true;
    return false;
}

static bool is_ignored_directory(const struct path_match *match, const struct syscall *syscall,
                                 const struct value *value)
{
    FOR_EACH_ARGUMENT(argument, match->ignored ? syscall : NULL)
        if (match->ignored >> argument->index & 1 && argument_is_named(argument, value->name))
            return true;
    return false;
}

/* The decoded call holds only what the kernel looks at; its records may name more. */
static bool has_wanted_value(struct path_match *match, const struct syscall *syscall)
{
    FOR_EACH_VALUE(value, decoded(match)->arguments) {
        bool is_input = !(value->flags & VALUE_AT_EXIT) || syscall->roles & ROLE_SENDS_MESSAGES;

        if (!is_ignored_directory(match, syscall, value) &&
            value_is_wanted(match, value, is_input, false))
            return true;
        match->is_unsure |= syscall->roles & ROLE_POLLS && match->item->operation->enter->args[0] &&
                            value->kind == VALUE_ADDRESS && value->raw &&
                            !(value->flags & VALUE_UNREADABLE) &&
                            !record_find_chunk(match->records[0], CHUNK_MEMORY);
    }
    return decoded(match)->result && value_is_wanted(match, decoded(match)->result, false, false);
}

static bool is_local(const struct item *item)
{
    struct utsname here;

    return uname(&here) == 0 && strcmp(here.nodename, item->stream->session.host) == 0;
}

bool path_match_passes(struct path_match *match, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct syscall *syscall = call->syscall;

    if (!syscall)
        return false;
    if (!match->files && match->options->path_count)
        match->files = wanted_files_new(match->options, is_local(item));
    match->item = item;
    match->records[0] = &call->enter->header;
    match->records[1] = call->exit ? &call->exit->header : NULL;
    match->decoded = NULL;
    match->wanted.count = match->ignored = 0;
    match->is_unsure = match->starts_deep = false;
    for (unsigned place = 0; place < SYSCALL_ARGS; place++)
        if (syscall->path_arguments >> place & 1 && path_argument_is_wanted(match, syscall, place))
            return !(syscall->roles & ROLE_OPENS_PATH) || follow_open(match);
    for (size_t i = 0; i < ARRAY_SIZE(match->records) && match->records[i]; i++)
        find_wanted_descriptors(match, match->records[i]);
    if ((match->wanted.count || match->options->by_descriptors ||
         syscall->roles & ROLE_FILES_IN_MEMORY) &&
        has_wanted_value(match, syscall))
        return true;
    match->unsure_calls += match->is_unsure && item->kind != ITEM_ENTERED;
    return false;
}

void path_match_report(const struct path_match *match)
{
    const char *option = match->options->path_count   ? "-P"
                         : match->options->peer_count ? "--peer"
                                                      : "--trace-fds";

    if (match->unsure_calls)
        notice("%s left out %" PRIu64 " call%s that it could not judge: a list of descriptors or a "
               "path was not captured whole%s%s",
               option, match->unsure_calls, match->unsure_calls == 1 ? "" : "s",
               match->options->replay ? "; record with the same " : "",
               match->options->replay ? option : "");
}
