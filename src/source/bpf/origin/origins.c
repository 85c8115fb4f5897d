#include "origins.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "functions.h"
#include "record/chunks.h"
#include "record/note.h"

struct origins {
    enum origin_probes probes;
    struct kernel_functions kernel;
    struct watch_list watched;
    struct bpf_link **links;
    size_t link_count;
    struct text record, note;
};

/* Ctrl-C at a terminal goes to the command, even while that waits to be released. */
static bool is_interrupted(const struct source_config *config)
{
    return (config->ending && *config->ending) ||
           (config->workload && workload_has_ended(config->workload));
}

static int attach_all(struct origins *self, const struct bpf_program *program,
                      const struct source_config *config, struct error *error)
{
    struct watch_list *list = &self->watched;

    if (watch_list_of_all(list, &self->kernel, error) < 0)
        return error_result(error);
    if (is_interrupted(config))
        return 0;
    notice("--why=deep watches %zu kernel functions, which slows every process on this machine",
           list->count);

    LIBBPF_OPTS(bpf_kprobe_multi_opts, options, .addrs = list->addresses,
                .cookies = (const __u64 *)list->cookies, .cnt = list->count, .retprobe = true);
    struct bpf_link *link = bpf_program__attach_kprobe_multi_opts(program, NULL, &options);

    if (!link)
        return error_set(error, errno, "the kernel refuses the probes: %s", strerror(errno));
    *ARRAY_PUSH(self->links, self->link_count) = link;
    return 0;
}

/* A function that the kernel refuses counts as one that is not listed. */
static int attach_each(struct origins *self, const struct bpf_program *program,
                       const struct source_config *config, struct error *error)
{
    struct watch_list *list = &self->watched;
    SCOPED(text_free) struct text syscalls = {0};
    int refusal = 0;

    watch_list_of_syscalls(list, &self->kernel, config->selection, &syscalls);
    if (!list->count)
        return error_set(error, ENOTSUP,
                         "this kernel has no kprobe_multi, and weft has no short list of "
                         "functions for the selected syscalls");
    notice("--why=deep watches %zu kernel functions, which slows every process on this machine; "
           "without kprobe_multi that is a short list, only for %s, which -e chooses",
           list->count, text_string(&syscalls));
    for (size_t i = 0; i < list->count && !is_interrupted(config); i++) {
        LIBBPF_OPTS(bpf_kprobe_opts, options, .bpf_cookie = list->cookies[i],
                    .offset = list->addresses[i], .retprobe = true);
        struct bpf_link *link = bpf_program__attach_kprobe_opts(program, NULL, &options);

        if (link)
            *ARRAY_PUSH(self->links, self->link_count) = link;
        else
            refusal = errno;
    }
    return refusal && !self->link_count
               ? error_set(error, refusal, "the kernel refuses kretprobes: %s", strerror(refusal))
               : 0;
}

struct origins *origins_open(enum origin_probes probes, const struct bpf_program *program,
                             const struct source_config *config, struct error *error)
{
    if (probes == ORIGIN_PROBES_NONE)
        return error_null(error, ENOTSUP, NO_ORIGIN_PROBES);

    struct origins *self = xcalloc(1, sizeof(*self));

    self->probes = probes;
    if (kernel_functions_load(&self->kernel, error) == 0 &&
        (probes == ORIGIN_PROBES_MULTI ? attach_all : attach_each)(self, program, config, error) ==
            0)
        return self;
    origins_free(self);
    return NULL;
}

static void add_name(struct text *text, const struct kallsym *function)
{
    text_add_bytes(text, function->name, source_name_length(function));
}

/* The fields of NOTE_ORIGIN. The syscall's own function is named only if it is the origin. */
static void describe_chain(struct text *note, const struct errno_chain *chain, bool is_partial)
{
    const struct kallsym *const *functions = chain->functions;

    add_name(note, functions[chain->count - 1]);
    text_add_char(note, '\0');
    for (size_t i = chain->count - 1, start = note->length; i-- > 1;) {
        if (is_same_function(functions[i], functions[i + 1]))
            continue;
        text_add(note, note->length > start ? " " : "");
        add_name(note, functions[i]);
    }
    text_add_char(note, '\0');
    for (size_t i = chain->earlier_count; i-- > 0;) {
        add_name(note, chain->earlier[i]);
        text_add(note, i ? " " : "");
    }
    text_add_char(note, '\0');
    if (is_partial || chain->is_cut)
        text_add_bytes(note, "some", sizeof("some"));
}

static void add_origin(struct origins *self, const struct record_exit *exit,
                       const struct chunk *log)
{
    bool is_partial = self->probes == ORIGIN_PROBES_SINGLE;
    struct errno_chain chain = {0};

    if (log->length == sizeof(struct return_log))
        chain = errno_chain_find(&self->kernel, chunk_data(log), (int)-exit->result);
    if (is_partial && (exit->abi != ABI_NATIVE || (uint32_t)exit->number >= SYSCALL_NUMBERS ||
                       !self->watched.has_syscall[exit->number]))
        return;
    self->note.length = 0;
    if (chain.count)
        describe_chain(&self->note, &chain, is_partial);
    record_add_chunk(&self->record,
                     (struct chunk){CHUNK_NOTE, NOTE_OBSERVED, CHUNK_COMPLETE,
                                    chain.count ? NOTE_ORIGIN : NOTE_NO_ORIGIN,
                                    (uint32_t)self->note.length, 0},
                     self->note.data);
}

const struct record *origins_refine(struct origins *self, const struct record *record)
{
    if (record->type != RECORD_EXIT || RECORD_AS(exit, record)->result >= 0)
        return record;
    self->record.length = 0;
    text_add_bytes(&self->record, record, sizeof(struct record_exit));
    record_in(&self->record)->size = sizeof(struct record_exit);
    FOR_EACH_CHUNK(chunk, record) {
        if (chunk->kind == CHUNK_NOTE && chunk->argument == NOTE_RETURN_LOG)
            add_origin(self, RECORD_AS(exit, record), chunk);
        else
            record_add_chunk(&self->record, *chunk, chunk_data(chunk));
    }
    return record_in(&self->record);
}

void origins_report_misses(const struct origins *self, uint64_t unlogged)
{
    /* struct bpf_link_info, as Linux 6.7 has it for kprobe_multi. */
    struct {
        uint32_t type, id, program_id;
        uint64_t addresses;
        uint32_t count, flags;
        uint64_t missed;
    } info = {0};

    if (self->probes == ORIGIN_PROBES_MULTI && self->link_count)
        bpf_obj_get_info_by_fd(bpf_link__fd(self->links[0]), &info, &(uint32_t){sizeof(info)});
    if (info.missed + unlogged)
        notice("--why=deep missed %" PRIu64 " returns, for tasks in or out of the trace, so a note "
               "may name a caller of the function where its errno began",
               info.missed + unlogged);
}

void origins_free(struct origins *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->link_count; i++)
        bpf_link__destroy(self->links[i]);
    free(self->links);
    watch_list_free(&self->watched);
    kernel_functions_free(&self->kernel);
    text_free(&self->record);
    text_free(&self->note);
    free(self);
}
