/* The keys of a call, other than its peer. */
#include <errno.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "format/json.h"
#include "format/words.h"
#include "view/ledger.h"

enum {
    MAX_MISSES = 512,
    SEARCH_LENGTH = 16, /* a search is over once the process has found this many other files */
};

struct syscall_key {
    enum abi abi;
    int32_t number;
};

/* It holds hashes, since labels may go at any time. */
struct missed_path {
    uint64_t label, name;
    uint64_t finds; /* before it */
};

/* Attached to a process. */
struct process_notes {
    uint64_t forked_at;
    struct label *label;
    uint32_t generation; /* in which `label` is valid */
    struct missed_path *misses;
    size_t miss_count;
    uint64_t finds;
};

static void free_notes(void *notes)
{
    free(((struct process_notes *)notes)->misses);
}

/* Totals from the kernel may come without a task, and after their process has been forgotten. */
static struct process *process_of(const struct item *item)
{
    return item->task ? item->task->process
                      : map_get(&item->stream->tasks.processes, item->record->pid);
}

static struct process_notes *notes_of(struct ledger *ledger, struct process *process)
{
    return attachment_get(&process->attachments, ledger, sizeof(struct process_notes), free_notes);
}

static struct label *key_of_process(struct ledger *ledger, const struct item *item)
{
    struct process *process = process_of(item);
    struct process_notes none = {0}, *notes = process ? notes_of(ledger, process) : &none;

    if (!notes->label || notes->generation != ledger->labels.generation) {
        struct process_key key = {notes->forked_at, item->stream->index, item->record->pid};

        notes->label = labels_get(&ledger->labels, BY_PROCESS, &key, sizeof(key),
                                  sizeof(struct process_facts));
        notes->generation = ledger->labels.generation;
    }

    struct process_facts *facts = LABEL_DATA(process_facts, notes->label);

    if (!facts->name.comm[0] && process && process->leader)
        memcpy(facts->name.comm, process->leader->comm, COMM_SIZE);
    if (!facts->name.comm[0] || item->record->pid == item->record->tid)
        task_name_follow(&facts->name, item);
    if (stream_is_among_hosts(item->stream))
        facts->host = item->stream->session.host;
    return notes->label;
}

void keys_follow_task(struct ledger *ledger, const struct item *item)
{
    if (item->record->pid != item->record->tid)
        return;
    if (RECORD_AS(task, item->record)->change == TASK_FORKED) {
        notes_of(ledger, item->task->process)->forked_at = item->time;
        notes_of(ledger, item->task->process)->label = NULL;
    } else if (item_settles_name(item)) {
        key_of_process(ledger, item);
    }
}

static struct label *key_of_syscall(struct ledger *ledger, const struct item *item,
                                    struct syscall_key key)
{
    char buffer[32];
    struct label *label =
        labels_get(&ledger->labels, BY_SYSCALL, &key, sizeof(key), sizeof(buffer));

    if (!label->data[0])
        snprintf((char *)label->data, sizeof(buffer), "%s",
                 syscall_name(key.abi, key.number, item->stream->session.machine, buffer));
    return label;
}

struct label *key_of_call(struct ledger *ledger, enum label_kind kind, const struct item *item,
                          const struct call_batch *batch)
{
    struct labels *labels = &ledger->labels;
    char container[CONTAINER_ID_SIZE];

    switch (kind) {
    case BY_PROCESS:
        return key_of_process(ledger, item);
    case BY_CONTAINER:
        return cgroup_container_id(item->cgroup, container)
                   ? labels_get(labels, kind, container, strlen(container), 0)
                   : NULL;
    case BY_SYSCALL:
        return key_of_syscall(ledger, item, (struct syscall_key){batch->abi, batch->number});
    case BY_ERRNO:
        return batch->error ? labels_get(labels, kind, &batch->error, sizeof(int), 0) : NULL;
    default:
        return item_frames(item) ? labels_get_stack(labels, item_frames(item)) : NULL;
    }
}

static uint64_t hash_last_name(const struct text *path)
{
    const char *slash = memrchr(path->data, '/', path->length);
    const char *name = slash ? slash + 1 : path->data;

    return hash_bytes(name, path->length - (size_t)(name - path->data), 0);
}

static void note_miss(struct process_notes *notes, const struct label *file,
                      const struct text *path)
{
    if (notes->miss_count == MAX_MISSES) {
        notes->miss_count /= 2;
        memcpy(notes->misses, notes->misses + notes->miss_count,
               notes->miss_count * sizeof(*notes->misses));
    }
    *ARRAY_PUSH(notes->misses, notes->miss_count) =
        (struct missed_path){file->hash, hash_last_name(path), notes->finds};
}

static void note_find(struct ledger *ledger, struct process_notes *notes, struct label *file,
                      const struct text *path)
{
    uint64_t name = hash_last_name(path);
    size_t kept = 0;

    for (size_t i = 0; i < notes->miss_count; i++) {
        const struct missed_path *miss = &notes->misses[i];
        struct label *missed =
            miss->name == name ? map_get(&ledger->labels.by_hash, miss->label) : NULL;

        if (missed && missed->kind == BY_FILE && !LABEL_DATA(file_facts, missed)->exists)
            missed->links[FILE_FOUND_AS] = file;
        if (miss->name != name && notes->finds - miss->finds < SEARCH_LENGTH)
            notes->misses[kept++] = *miss;
    }
    notes->miss_count = kept;
    notes->finds++;
}

static struct label *file_named(struct ledger *ledger, const char *name, size_t length)
{
    return labels_get(&ledger->labels, BY_FILE, name, length, sizeof(struct file_facts));
}

/* A file keeps its row when it is deleted. */
static struct label *key_of_descriptor(struct ledger *ledger, struct decoded_descriptor descriptor)
{
    if (descriptor.info.kind == DESCRIPTOR_PATH && !(descriptor.info.flags & DESCRIPTOR_CUT))
        return file_named(ledger, descriptor.text, descriptor.text_length);
    if (descriptor.info.kind == DESCRIPTOR_PIPE || descriptor.socket)
        return NULL;
    descriptor.info.flags &= (uint8_t)~DESCRIPTOR_DELETED;
    descriptor.info.process = 0;
    ledger->scratch.length = 0;
    format_descriptor(&ledger->scratch, &descriptor);
    return file_named(ledger, text_string(&ledger->scratch), ledger->scratch.length);
}

struct label *key_of_file(struct ledger *ledger, const struct item *item,
                          const struct call_use *use)
{
    const struct record_exit *exit = item->operation->exit;
    int error = exit ? syscall_error(exit->result) : 0;
    struct label *typed = use->path ? file_named(ledger, use->path->data, use->path->length) : NULL;
    struct label *file = use->is_named ? key_of_descriptor(ledger, use->descriptor) : typed;

    if (!use->is_named && !typed && error != EBADF)
        file = file_named(ledger, "", 0);
    /* With two paths, it is not known which of them was missing. */
    if (typed && error == ENOENT && ledger->uses.count == 1) {
        note_miss(notes_of(ledger, item->task->process), typed, use->path);
        return typed;
    }
    if (file)
        LABEL_DATA(file_facts, file)->exists = true;
    if (typed)
        LABEL_DATA(file_facts, typed)->exists = true;
    if (typed && !error)
        note_find(ledger, notes_of(ledger, item->task->process), file ?: typed, use->path);
    return file;
}

static void add_string(struct text *text, const char *key, const char *string, bool json)
{
    if (json) {
        json_add_key(text, key);
        json_add_string(text, string);
    } else {
        escape_plain(text, string, strlen(string));
    }
}

static void add_file(struct text *text, const struct label *file, bool json)
{
    if (!file->length) {
        text_add(text, json ? ",\"unnamed\":true" : "(unnamed)");
    } else if (json) {
        json_add_key(text, "file");
        json_add_bytes(text, file->key, file->length);
    } else {
        escape_plain(text, file->key, file->length);
    }
}

static void add_process(struct text *text, const struct label *process, bool json)
{
    const struct process_facts *facts = LABEL_DATA(process_facts, process);

    if (facts->host) {
        add_string(text, "host", facts->host, json);
        text_add(text, json ? "" : " ");
    }
    add_string(text, "comm", facts->name.comm, json);
    text_printf(text, json ? ",\"pid\":%d" : "/%d",
                (int32_t)((const struct process_key *)(const void *)process->key)->pid);
}

void key_add(struct text *text, const struct label *key, bool json)
{
    const void *bytes = key->key;
    char number[16];

    if (key->kind == BY_FILE) {
        add_file(text, key, json);
    } else if (key->kind == BY_PEER) {
        peer_add(text, key, json);
    } else if (key->kind == BY_PROCESS) {
        add_process(text, key, json);
    } else if (key->kind == BY_CONTAINER) {
        snprintf(number, sizeof(number), "%.12s", key->key);
        add_string(text, "container", json ? key->key : number, json);
    } else if (key->kind == BY_SYSCALL) {
        enum abi abi = ((const struct syscall_key *)bytes)->abi;

        add_string(text, "name", (const char *)key->data, json);
        if (json)
            add_string(text, "abi", abi_name(abi), json);
        else if (abi == ABI_I386)
            text_add(text, "/i386");
    } else if (key->kind == BY_ERRNO) {
        snprintf(number, sizeof(number), "%d", *(const int *)bytes);
        add_string(text, "errno", errno_name(*(const int *)bytes) ?: number, json);
    }
}
