#include "view/ledger.h"

#include "base/alloc.h"
#include "proc/open_files.h"

#define OF_USES (1U << BY_FILE | 1U << BY_PEER)

enum {
    LABELS_BETWEEN_SWEEPS = 1 << 15,
};

/* The data of a LABEL_ROW, whose links are its keys. */
struct ledger_row {
    struct call_counts counts[PERIODS];
    uint64_t addition; /* the latest that it was counted for */
};

static void add_counts(struct call_counts *counts, const struct call_counts *more)
{
    counts->calls += more->calls;
    counts->errors += more->errors;
    counts->time += more->time;
    counts->read += more->read;
    counts->written += more->written;
}

static struct ledger_row *row_for(struct ledger *ledger, struct ledger_table *table,
                                  struct label *const keys[BY_KINDS])
{
    uintptr_t key[BY_KINDS + 1] = {(uintptr_t)(table - ledger->tables)};
    size_t count = 1;

    for (unsigned left = table->keys; left; left &= left - 1)
        key[count++] = (uintptr_t)keys[__builtin_ctz(left)];

    struct label *row = labels_get(&ledger->labels, LABEL_ROW, key, count * sizeof(*key),
                                   sizeof(struct ledger_row));

    if (UNLIKELY(!row->pins)) {
        row->pins = 1;
        for (size_t kind = 0; kind < BY_KINDS; kind++)
            row->links[kind] = table->keys >> kind & 1 ? keys[kind] : NULL;
        *ARRAY_PUSH(table->rows, table->row_count) = row;
    }
    return LABEL_DATA(ledger_row, row);
}

static void give_up_row(struct label *row, struct call_counts heir[PERIODS])
{
    for (size_t period = 0; period < PERIODS; period++)
        add_counts(&heir[period], &LABEL_DATA(ledger_row, row)->counts[period]);
    row->pins = 0;
}

/* Connections come and go, so the row of one that has been idle joins that of its peer. */
static void settle_channels(struct ledger *ledger, struct ledger_table *table)
{
    AUTO_FREE struct label **rows = table->rows;
    size_t count = table->row_count;

    table->rows = NULL;
    table->row_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct label *keys[BY_KINDS], *peer = rows[i]->links[BY_PEER];

        if (!peer || peer->kind != LABEL_CHANNEL || peer->expires > ledger->labels.generation) {
            *ARRAY_PUSH(table->rows, table->row_count) = rows[i];
            continue;
        }
        memcpy(keys, rows[i]->links, sizeof(keys));
        keys[BY_PEER] = channel_peer(ledger, peer, NULL);
        give_up_row(rows[i], row_for(ledger, table, keys)->counts);
    }
}

static struct call_counts counts_so_far(const struct call_counts counts[PERIODS])
{
    struct call_counts sum = counts[PERIOD_WHOLE];

    add_counts(&sum, &counts[PERIOD_RUNNING]);
    return sum;
}

static double share(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* A row is small only if it is so in every order. */
static double size_of(const struct label *row, const struct call_counts *all)
{
    struct call_counts own = counts_so_far(LABEL_DATA(ledger_row, row)->counts);

    return share(own.calls, all->calls) + share(own.time, all->time) +
           share(own.read + own.written, all->read + all->written);
}

static int largest_first(const void *left, const void *right, void *all)
{
    double a = size_of(*(struct label *const *)left, all);
    double b = size_of(*(struct label *const *)right, all);

    return a < b ? 1 : a > b ? -1 : 0;
}

static void merge_smaller_half(const struct ledger *ledger, struct ledger_table *table)
{
    struct call_counts all = counts_so_far(ledger->all);

    qsort_r(table->rows, table->row_count, sizeof(struct label *), largest_first, &all);
    for (size_t kept = table->row_count / 2; table->row_count > kept; table->merged_rows++)
        give_up_row(table->rows[--table->row_count], table->merged);
}

static COLD void tidy(struct ledger *ledger)
{
    struct ledger_table *end = ledger->tables + ledger->table_count;
    bool is_heavy = ledger->labels.bytes > MAX_TABLE_BYTES;

    for (struct ledger_table *table = ledger->tables; table < end; table++) {
        settle_channels(ledger, table);
        if (table->row_count > (is_heavy ? MAX_TABLE_ROWS / 64 : MAX_TABLE_ROWS))
            merge_smaller_half(ledger, table);
    }
    labels_sweep(&ledger->labels);
    ledger->tidy_count = ledger->labels.count + LABELS_BETWEEN_SWEEPS;
    ledger->tidy_bytes = ledger->labels.bytes + MAX_TABLE_BYTES / 4;
}

/* A call counts once in a row, however many of its files or messages belong there. */
static void count(struct ledger *ledger, struct ledger_table *table, struct label *const *keys,
                  const struct call_counts *call)
{
    struct ledger_row *row = row_for(ledger, table, keys);
    const struct call_counts bytes = {.read = call->read, .written = call->written};

    add_counts(&row->counts[PERIOD_RUNNING], row->addition == ledger->additions ? &bytes : call);
    row->addition = ledger->additions;
}

static void count_use(struct ledger *ledger, const struct item *item, const struct call_use *use,
                      struct label **keys, struct call_counts call)
{
    call.read = use->reads ? use->bytes : 0;
    call.written = use->writes ? use->bytes : 0;
    keys[BY_FILE] = ledger->keys & 1U << BY_FILE ? key_of_file(ledger, item, use) : NULL;
    keys[BY_PEER] = ledger->keys & 1U << BY_PEER ? channel_of_use(ledger, item, use) : NULL;

    unsigned found = (keys[BY_FILE] ? 1U << BY_FILE : 0) | (keys[BY_PEER] ? 1U << BY_PEER : 0);

    for (size_t i = 0; i < ledger->table_count && call.calls; i++)
        if (ledger->tables[i].keys & found)
            count(ledger, &ledger->tables[i], keys, &call);
    for (size_t kind = BY_FILE; kind <= BY_PEER && ledger->watch; kind++)
        if (keys[kind])
            ledger->watch(ledger, item, keys[kind]);
}

/* Unlike in a summary, a call that began before the trace counts, for the sake of its bytes. */
static bool batch_of(const struct item *item, struct call_batch *batch)
{
    const struct operation *call = item->operation;

    if (item->kind != ITEM_FINISHED)
        return call_batch_of(item, batch);
    *batch = (struct call_batch){
        call->enter->abi, call->enter->number, call->exit ? syscall_error(call->exit->result) : 0,
        .durations = {call->exit != NULL,
                      .total = operation_is_timed(call) ? operation_duration(call) : 0}};
    return call->kind != OPERATION_FUNCTION;
}

void ledger_add(struct ledger *ledger, const struct item *item)
{
    const struct call_uses *uses = &ledger->uses;
    struct label *keys[BY_KINDS] = {0};
    struct call_batch batch;

    if (item->kind == ITEM_ENTERED)
        return;
    if (UNLIKELY(ledger->labels.count >= ledger->tidy_count ||
                 ledger->labels.bytes >= ledger->tidy_bytes))
        tidy(ledger);
    if (item->kind == ITEM_TASK)
        keys_follow_task(ledger, item);
    if (!batch_of(item, &batch))
        return;

    struct call_counts call = {batch.durations.count, batch.error ? batch.durations.count : 0,
                               .time = batch.durations.total};

    if (item->kind == ITEM_FINISHED) {
        call_uses_find(&ledger->uses, item);
        call.read = uses->read;
        call.written = uses->written;
        ledger->calls_without_bytes += uses->lacks_bytes;
    }
    ledger->additions++;
    add_counts(&ledger->all[PERIOD_RUNNING], &call);
    for (unsigned left = ledger->keys & ~OF_USES; left; left &= left - 1) {
        enum label_kind kind = (enum label_kind)__builtin_ctz(left);

        keys[kind] = key_of_call(ledger, kind, item, &batch);
        if (ledger->watch && keys[kind])
            ledger->watch(ledger, item, keys[kind]);
    }
    for (size_t i = 0; i < ledger->table_count && call.calls; i++)
        if (!(ledger->tables[i].keys & OF_USES))
            count(ledger, &ledger->tables[i], keys, &call);
    for (size_t i = 0; item->kind == ITEM_FINISHED && ledger->keys & OF_USES && i < uses->count;
         i++)
        count_use(ledger, item, &uses->list[i], keys, call);
}

static void turn(struct call_counts counts[PERIODS])
{
    add_counts(&counts[PERIOD_WHOLE], &counts[PERIOD_RUNNING]);
    counts[PERIOD_LATEST] = counts[PERIOD_RUNNING];
    counts[PERIOD_RUNNING] = (struct call_counts){0};
}

void ledger_turn(struct ledger *ledger)
{
    turn(ledger->all);
    for (size_t i = 0; i < ledger->table_count; i++) {
        turn(ledger->tables[i].merged);
        for (size_t j = 0; j < ledger->tables[i].row_count; j++)
            turn(LABEL_DATA(ledger_row, ledger->tables[i].rows[j])->counts);
    }
}

static int by_keys(const void *left, const void *right)
{
    const struct listed_row *a = left, *b = right;

    return memcmp(a->keys, b->keys, sizeof(a->keys));
}

/* Among equals, the name decides; but most files move no bytes, so their time comes first. */
static int highest_first(const void *left, const void *right, void *order)
{
    const struct listed_row *a = left, *b = right;

    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    if (*(enum ledger_order *)order == SORT_BYTES && a->counts.time != b->counts.time)
        return a->counts.time < b->counts.time ? 1 : -1;
    return strverscmp(a->name, b->name);
}

static void finish_row(struct listed_row *row, enum ledger_order order)
{
    const struct call_counts *counts = &row->counts;
    const uint64_t scores[] = {counts->calls, counts->errors, counts->time,
                               counts->read + counts->written, 0};
    SCOPED(text_free) struct text name = {0};

    for (size_t kind = 0; kind < BY_KINDS; kind++) {
        if (!row->keys[kind])
            continue;
        row->keys[kind]->pins++;
        text_add(&name, name.length ? " " : "");
        key_add(&name, row->keys[kind], false);
    }
    row->name = xstrdup(text_string(&name));
    row->score = scores[order];
}

struct row_list ledger_list(struct ledger *ledger, size_t table, enum ledger_period period,
                            enum ledger_order order)
{
    const struct ledger_table *own = &ledger->tables[table];
    struct row_list list = {xcalloc(own->row_count + 1, sizeof(*list.rows)), 0};
    SCOPED(open_files_free) struct open_files holders = {0};
    size_t count = 0;

    for (size_t i = 0; i < own->row_count; i++) {
        struct listed_row *row = &list.rows[count];

        row->counts = LABEL_DATA(ledger_row, own->rows[i])->counts[period];
        memcpy(row->keys, own->rows[i]->links, sizeof(row->keys));
        if (row->counts.calls && row->keys[BY_PEER])
            row->keys[BY_PEER] =
                channel_peer(ledger, row->keys[BY_PEER], ledger->is_live ? &holders : NULL);
        count += row->counts.calls > 0;
    }
    qsort(list.rows, count, sizeof(*list.rows), by_keys);
    for (size_t i = 0; i < count; i++) {
        if (list.count && by_keys(&list.rows[list.count - 1], &list.rows[i]) == 0)
            add_counts(&list.rows[list.count - 1].counts, &list.rows[i].counts);
        else
            list.rows[list.count++] = list.rows[i];
    }
    for (size_t i = 0; i < list.count; i++)
        finish_row(&list.rows[i], order);
    qsort_r(list.rows, list.count, sizeof(*list.rows), highest_first, &order);
    return list;
}

void row_list_free(struct row_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        for (size_t kind = 0; kind < BY_KINDS; kind++)
            if (list->rows[i].keys[kind])
                list->rows[i].keys[kind]->pins--;
        free(list->rows[i].name);
    }
    free(list->rows);
    *list = (struct row_list){0};
}

void ledger_init(struct ledger *ledger, const struct view_context *context)
{
    *ledger = (struct ledger){.is_live = context->is_live};
    call_uses_init(&ledger->uses, context->decoders);
}

void ledger_add_table(struct ledger *ledger, unsigned keys)
{
    ARRAY_PUSH(ledger->tables, ledger->table_count)->keys = keys;
    ledger->keys |= keys;
}

struct capture_wants ledger_wants(const struct ledger *ledger)
{
    struct capture_wants wants = call_uses_wants(ledger->keys & OF_USES);

    wants.processes = ledger->keys & 1U << BY_PEER;
    wants.context = ledger->keys & 1U << BY_CONTAINER;
    return wants;
}

void ledger_destroy(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->table_count; i++)
        free(ledger->tables[i].rows);
    free(ledger->tables);
    labels_free(&ledger->labels);
    call_uses_destroy(&ledger->uses);
    text_free(&ledger->scratch);
}
