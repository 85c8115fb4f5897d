/* Ordering, pairing and interleaving, on made-up records. */
#include <stdlib.h>

#include "model/model.h"
#include "model/sorter.h"
#include "record/chunks.h"
#include "support/unit.h"
#include "view/interleave.h"

/* Notes each item as a word: "1..." entered, "1=5" whole, "1~5" continued, "1?" unfinished. */
struct witness {
    struct interleave interleave;
    struct text *words;
    uint64_t shown;
};

static void note_item(struct interleave *interleave, const struct item *item,
                      struct line_split split)
{
    struct witness *witness = CONTAINER_OF(interleave, struct witness, interleave);
    const struct operation *call = item->operation;
    bool is_whole = call && !split.announced && !split.late;
    uint64_t time = is_whole ? call->entry_time : item->time;

    if (item->kind == ITEM_CONTEXT || (item->kind == ITEM_TASK && !item_shows_exit(item)))
        return;
    assert_true(time >= witness->shown);
    witness->shown = time;
    text_printf(witness->words, "%u", item->record->tid);
    if (!call)
        text_add(witness->words, "+ ");
    else if (item->kind == ITEM_ENTERED)
        text_add(witness->words, "... ");
    else if (!call->exit)
        text_add(witness->words, "? ");
    else
        text_printf(witness->words, "%c%d ", is_whole ? '=' : '~', (int)call->exit->result);
    if (call && call->exit)
        assert_int_equal(call->exit->result, call->enter->args[0]);
}

struct bench {
    struct sorter *sorter;
    struct record_sink ordered;
    struct model *model;
    struct witness witness;
    struct text words, record;
};

static void apply(struct record_sink *sink, const struct record *record)
{
    model_apply(CONTAINER_OF(sink, struct bench, ordered)->model, record);
}

static void begin(struct bench *bench)
{
    *bench = (struct bench){
        .sorter = sorter_new(),
        .ordered.accept = apply,
        .model = model_new(&bench->witness.interleave.view, 0, NULL),
        .witness = {{.view.accept = interleave_accept, .show = note_item}, &bench->words, 0},
    };
}

static void tick(struct bench *bench, uint64_t now)
{
    sorter_release(bench->sorter, now, &bench->ordered);
    interleave_tick(&bench->witness.interleave.view, now);
}

/* `expected` may be NULL. Returns how many calls had a result. */
static size_t end(struct bench *bench, const char *expected)
{
    size_t results = 0;

    sorter_release(bench->sorter, UINT64_MAX, &bench->ordered);
    model_end(bench->model);
    model_free(bench->model);
    sorter_free(bench->sorter);
    interleave_destroy(&bench->witness.interleave);
    if (expected)
        assert_string_equal(text_string(&bench->words), expected);
    for (size_t i = 0; i < bench->words.length; i++)
        results += bench->words.data[i] == '=' || bench->words.data[i] == '~';
    text_free(&bench->words);
    text_free(&bench->record);
    return results;
}

static void send(struct bench *bench, uint32_t tid, uint64_t time)
{
    record_in(&bench->record)->tid = tid;
    record_in(&bench->record)->time = time;
    sorter_add(bench->sorter, record_in(&bench->record));
}

/* A call's first argument is its result, so that a wrong pairing shows. */
static void enter(struct bench *bench, uint32_t tid, uint64_t time, int result, uint16_t flags)
{
    struct record_enter *record = record_begin(&bench->record, RECORD_ENTER);

    record->header.flags = flags;
    record->args[0] = (uint64_t)result;
    send(bench, tid, time);
}

static void leave(struct bench *bench, uint32_t tid, uint64_t time, int result, uint64_t entry)
{
    struct record_exit *record = record_begin(&bench->record, RECORD_EXIT);

    record->result = result;
    record->entry_time = entry;
    send(bench, tid, time);
}

static void change(struct bench *bench, uint32_t tid, uint64_t time, enum task_change what,
                   uint32_t other)
{
    struct record_task *record = record_begin(&bench->record, RECORD_TASK);

    record->change = what;
    record->other_tid = other;
    send(bench, tid, time);
}

static void only_an_interrupted_call_is_split(UNUSED void **state)
{
    struct bench bench;

    begin(&bench);
    enter(&bench, 1, 10, 5, 0);
    enter(&bench, 2, 11, 6, 0);
    leave(&bench, 1, 12, 5, 10);
    enter(&bench, 1, 13, 7, 0);
    leave(&bench, 1, 14, 7, 13);
    leave(&bench, 2, 15, 6, 11);
    end(&bench, "1=5 2... 1=7 2~6 ");
}

static void a_blocked_call_shows_after_100_ms(UNUSED void **state)
{
    struct bench bench;

    begin(&bench);
    enter(&bench, 1, 10, 5, 0);
    tick(&bench, 10 + 100 * NS_PER_MS - 1);
    assert_string_equal(text_string(&bench.words), "");
    tick(&bench, 10 + 100 * NS_PER_MS);
    assert_string_equal(text_string(&bench.words), "1... ");
    end(&bench, "1... 1? ");
}

static void an_enter_never_takes_another_exit(UNUSED void **state)
{
    struct bench bench;

    begin(&bench);
    enter(&bench, 1, 10, 5, 0);
    leave(&bench, 1, 21, 6, 20);
    leave(&bench, 1, 31, 7, 30);
    end(&bench, "1? ");
}

static void an_exec_moves_its_call_to_the_leader(UNUSED void **state)
{
    struct bench bench;

    begin(&bench);
    enter(&bench, 1, 10, 5, 0);
    enter(&bench, 2, 11, 0, 0);
    change(&bench, 1, 12, TASK_GONE, 0);
    change(&bench, 1, 13, TASK_EXECUTED, 2);
    leave(&bench, 1, 14, 0, 11);
    change(&bench, 1, 15, TASK_EXITED, 0);
    change(&bench, 1, 16, TASK_EXITED, 0);
    end(&bench, "1? 2... 1~0 1+ ");
}

static void a_held_call_that_began_earlier_is_late(UNUSED void **state)
{
    struct bench bench;

    begin(&bench);
    ((struct record *)record_begin(&bench.record, RECORD_SESSION))->flags = SESSION_HOLDS_ENTERS;
    send(&bench, 0, 1);
    enter(&bench, 2, 30, 6, ENTER_HELD);
    leave(&bench, 2, 30, 6, 20);
    enter(&bench, 1, 40, 5, ENTER_HELD);
    leave(&bench, 1, 40, 5, 10);
    end(&bench, "2=6 1~5 ");
}

static void a_found_call_ends_with_the_unseen_one(UNUSED void **state)
{
    struct bench bench;

    begin(&bench);
    enter(&bench, 1, 10, 5, ENTER_FOUND);
    enter(&bench, 1, 20, 5, ENTER_UNSEEN);
    leave(&bench, 1, 20, 5, 20);
    end(&bench, "1=5 ");
}

/* Each thread's calls arrive in a burst of their own, as from rings on different CPUs. */
static void random_bursts_come_out_whole_and_in_order(UNUSED void **state)
{
    unsigned seed = 1;
    uint64_t clocks[40] = {0};
    struct bench bench;
    int calls = 0;

    begin(&bench);
    for (int round = 0; round < 200; round++) {
        uint64_t complete = UINT64_MAX;

        for (uint32_t tid = 1; tid < ARRAY_SIZE(clocks); tid++) {
            for (int burst = rand_r(&seed) % 8; burst > 0; burst--, calls++) {
                uint64_t entry = clocks[tid] += 1 + (uint64_t)rand_r(&seed) % 50;

                enter(&bench, tid, entry, calls, 0);
                leave(&bench, tid, clocks[tid] += (uint64_t)rand_r(&seed) % 50, calls, entry);
            }
            complete = MIN(complete, clocks[tid]);
        }
        tick(&bench, complete);
    }
    assert_int_equal(end(&bench, NULL), calls);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_interrupted_call_is_split),
        cmocka_unit_test(a_blocked_call_shows_after_100_ms),
        cmocka_unit_test(an_enter_never_takes_another_exit),
        cmocka_unit_test(an_exec_moves_its_call_to_the_leader),
        cmocka_unit_test(a_held_call_that_began_earlier_is_late),
        cmocka_unit_test(a_found_call_ends_with_the_unseen_one),
        cmocka_unit_test(random_bursts_come_out_whole_and_in_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
