#include "view/diff/differences.h"

#include <errno.h>

#include "base/alloc.h"

#define NOTABLE_TIME (100 * NS_PER_MS)

enum {
    NOTABLE_CALLS = 10,
    NOTABLE_BULK = 100,
    NOTABLE_BYTES = 64,
};

/* How many of subject, call and outcome must be equal. */
enum fact_level {
    SAME_SUBJECT,
    SAME_CALL,
    SAME_OUTCOME,
};

static int compare(const struct paired_fact *a, const struct paired_fact *b, enum fact_level level)
{
    const struct fact_key *one = a->fact->key, *other = b->fact->key;

    if (one->kind != other->kind || a->subject != b->subject)
        return (int)one->kind - (int)other->kind ?: strcmp(a->subject, b->subject);
    if (level == SAME_SUBJECT)
        return 0;
    return strcmp(one->name, other->name) ?: level == SAME_CALL ? 0 : one->outcome - other->outcome;
}

static int in_order(const void *left, const void *right)
{
    return compare(left, right, SAME_OUTCOME);
}

static struct paired_fact *end_of_group(struct paired_fact *begin, const struct paired_fact *limit,
                                        enum fact_level level)
{
    struct paired_fact *end = begin;

    while (end < limit && compare(begin, end, level) == 0)
        end++;
    return end;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `begin` and `end` are being declared */
#define FOR_EACH_GROUP(begin, end, first, limit, level) \
    for (struct paired_fact *begin = (first), *end;     \
         (end = end_of_group(begin, limit, level)) > begin; begin = end)
/* NOLINTEND(bugprone-macro-parentheses) */

static struct paired_fact *pair_facts(struct run_differences *all)
{
    struct paired_fact *limit = all->facts =
        xcalloc(all->runs[0]->count + all->runs[1]->count, sizeof(*all->facts));
    SCOPED(text_free) struct text subject = {0};

    run_note_names(all->runs[0]);
    run_note_names(all->runs[1]);
    for (unsigned side = 0; side < 2; side++) {
        for (size_t i = 0; i < all->runs[side]->count; i++) {
            struct run_fact *fact = all->runs[side]->facts[i];

            subject.length = 0;
            run_add_subject(&subject, all->runs[side], all->runs[!side], fact);
            *limit++ = (struct paired_fact){
                fact, intern(&all->subjects, text_string(&subject), subject.length, 0, NULL), side};
        }
    }
    qsort(all->facts, (size_t)(limit - all->facts), sizeof(*limit), in_order);
    FOR_EACH_GROUP(begin, end, all->facts, limit, SAME_OUTCOME)
    {
        unsigned sides = 0;

        for (const struct paired_fact *each = begin; each < end; each++)
            sides |= 1U << each->side;
        for (const struct paired_fact *each = begin; each < end; each++)
            each->fact->is_shared = sides == 3;
    }
    for (unsigned side = 0; side < 2; side++) {
        for (size_t i = 0, progress = 0; i < all->runs[side]->count; i++) {
            struct run_fact *fact = all->runs[side]->facts[i];

            fact->progress = progress;
            progress += fact->is_shared && fact->steadiness != UNSTEADY;
        }
    }
    return limit;
}

static bool is_own(const struct run_fact *fact)
{
    return fact && !fact->is_shared && fact->key->outcome != OUTCOME_PASSING;
}

static bool is_own_failure(const struct run_fact *fact)
{
    return is_own(fact) && fact->key->outcome > 0;
}

/* Of the facts on a subject, the one that best shows how a run differs has the highest. */
static int interest_of(const struct run_fact *fact)
{
    return is_own(fact) ? 2 : fact->read || fact->written;
}

static struct run_difference sum_up(const struct paired_fact *begin, const struct paired_fact *end)
{
    struct run_difference sum = {.begin = begin, .end = end};

    for (const struct paired_fact *each = begin; each < end; each++) {
        const struct run_fact *fact = each->fact;
        struct run_side *side = &sum.sides[each->side];

        side->calls += fact->calls;
        side->settled_calls += fact->key->outcome == OUTCOME_PASSING ? 0 : fact->calls;
        side->time += fact->time;
        side->read += fact->read;
        side->written += fact->written;
        if (!side->first || interest_of(fact) > interest_of(side->first) ||
            (interest_of(fact) == interest_of(side->first) && fact->place < side->first->place))
            side->first = fact;
    }
    return sum;
}

/* That of the least steady fact, or else of the steadiest. */
static enum steadiness steadiness_of(const struct run_difference *sum, bool least)
{
    enum steadiness found = sum->begin->fact->steadiness;

    for (const struct paired_fact *each = sum->begin; each < sum->end; each++)
        found = least ? MAX(found, each->fact->steadiness) : MIN(found, each->fact->steadiness);
    return found;
}

static bool has_own_failure(const struct run_difference *sum)
{
    for (const struct paired_fact *each = sum->begin; each < sum->end; each++)
        if (is_own_failure(each->fact))
            return true;
    return false;
}

/* Whether one is at least `percent` of the other, and `gap` above it. */
static bool are_apart(uint64_t a, uint64_t b, unsigned percent, uint64_t gap)
{
    return MAX(a, b) - MIN(a, b) >= gap && (double)MAX(a, b) * 100 >= (double)MIN(a, b) * percent;
}

static void add(struct run_differences *all, struct run_difference sum, enum difference_kind kind,
                bool is_minor)
{
    sum.kind = kind;
    sum.is_minor = is_minor;
    *ARRAY_PUSH(all->list, all->count) = sum;
}

static void compare_call(struct run_differences *all, struct run_difference sum)
{
    uint64_t a = sum.sides[0].settled_calls, b = sum.sides[1].settled_calls;
    enum steadiness steadiness = steadiness_of(&sum, true);
    bool has_own = is_own(sum.sides[0].first) || is_own(sum.sides[1].first);
    bool in_bulk = are_apart(a, b, 200, NOTABLE_BULK);

    if (has_own_failure(&sum) || (a && b && has_own && steadiness != UNSTEADY))
        add(all, sum, DIFFERS_IN_RESULT, false);
    else if (steadiness == STEADY_EXACTLY
                 ? a != b
                 : steadiness == STEADY_ROUGHLY && (has_own || are_apart(a, b, 150, NOTABLE_CALLS)))
        add(all, sum, DIFFERS_IN_COUNT, false);
    else if (in_bulk || (steadiness == STEADY_IN_BULK && has_own))
        add(all, sum, DIFFERS_IN_COUNT, steadiness == UNSTEADY || !in_bulk);
    if (are_apart(sum.sides[0].time, sum.sides[1].time, 200, NOTABLE_TIME))
        add(all, sum, DIFFERS_IN_TIME, true);
}

/* What a program writes often holds a time or a pid, and so does what it reads back. */
static bool moved_other_bytes(const struct run_difference *sum, bool is_file)
{
    const struct run_side *a = &sum->sides[0], *b = &sum->sides[1];

    if (is_file && !a->written && !b->written)
        return a->read != b->read;
    return are_apart(a->read, b->read, 150, NOTABLE_BYTES) ||
           are_apart(a->written, b->written, 150, NOTABLE_BYTES);
}

static void compare_subject(struct run_differences *all, struct paired_fact *first,
                            const struct paired_fact *limit)
{
    struct run_difference sum = sum_up(first, limit);
    const struct run_side *a = &sum.sides[0], *b = &sum.sides[1];
    enum subject_kind kind = first->fact->key->kind;
    bool is_steady = steadiness_of(&sum, false) != UNSTEADY ||
                     (kind == SUBJECT_PEER && a->read + a->written + b->read + b->written);

    if (kind == SUBJECT_PROGRAM) {
        if (is_own(a->first) || is_own(b->first) || a->calls != b->calls)
            add(all, sum, DIFFERS_IN_PROGRAM, false);
        return;
    }
    if (kind != SUBJECT_NONE && !a->settled_calls != !b->settled_calls)
        return add(all, sum, (enum difference_kind)kind, !is_steady && !has_own_failure(&sum));

    size_t before = all->count;

    FOR_EACH_GROUP(begin, end, first, limit, SAME_CALL)
    compare_call(all, sum_up(begin, end));
    /* Other bytes say nothing new where a call failed, or a file was opened more often. */
    for (size_t i = before; i < all->count; i++)
        is_steady &=
            all->list[i].is_minor || (all->list[i].kind == DIFFERS_IN_COUNT &&
                                      steadiness_of(&all->list[i], true) != STEADY_EXACTLY);
    if (kind != SUBJECT_NONE && is_steady && moved_other_bytes(&sum, kind == SUBJECT_FILE))
        add(all, sum, (enum difference_kind)kind, false);
}

/* By what the runs have in common, and then within a run. */
static uint64_t moment_of(const struct run_difference *difference)
{
    const struct run_fact *a = difference->sides[0].first, *b = difference->sides[1].first;
    const struct run_fact *fact = !b || (is_own(a) && !is_own(b)) ? a : b;

    return (uint64_t)fact->progress << 32 | (uint64_t)(fact == a) << 31 | fact->place;
}

static uint64_t size_of(const struct run_difference *difference)
{
    const struct run_side *a = &difference->sides[0], *b = &difference->sides[1];

    if (difference->kind == DIFFERS_IN_TIME)
        return MAX(a->time, b->time) - MIN(a->time, b->time);
    if (difference->kind == DIFFERS_IN_RESULT)
        return a->settled_calls && b->settled_calls;
    return difference->kind != DIFFERS_IN_COUNT ? 0
                                                : MAX(a->calls, b->calls) - MIN(a->calls, b->calls);
}

static int most_telling_first(const void *left, const void *right)
{
    const struct run_difference *a = left, *b = right;

    if (a->kind != b->kind || a->is_minor != b->is_minor)
        return (int)a->kind - (int)b->kind ?: a->is_minor - b->is_minor;
    if (size_of(a) != size_of(b))
        return size_of(a) < size_of(b) ? 1 : -1;
    return (moment_of(a) > moment_of(b)) - (moment_of(a) < moment_of(b));
}

static bool is_search(struct run_facts *run, const struct run_fact *fact)
{
    return fact && fact->key->kind == SUBJECT_FILE && fact->key->outcome == ENOENT &&
           run_last_name(run, fact->subject)->was_found;
}

/*
 * The lower, the likelier to be a cause: a call that fails only in the second run; then anything
 * else that a run did; then what the user gave or what followed; and last the steps of a search.
 */
static int rank_of(const struct run_differences *all, const struct run_difference *difference)
{
    const struct run_fact *a = difference->sides[0].first, *b = difference->sides[1].first;
    const struct run_fact *own = is_own(b) ? b : a ?: b;

    if (difference->kind == DIFFERS_IN_PROGRAM)
        return own->key->outcome == OUTCOME_STARTED && !own->is_command ? 1 : 2;

    int error = is_own_failure(b) ? b->key->outcome : 0;
    bool only_wrote_more = difference->kind != DIFFERS_IN_RESULT && a && b &&
                           difference->sides[0].read == difference->sides[1].read;

    if (difference->kind == DIFFERS_IN_COUNT || only_wrote_more ||
        (!error && strcmp(difference->begin->subject, STANDARD_STREAM) == 0))
        return 2;
    if ((!a && is_search(all->runs[1], b)) || (!b && is_search(all->runs[0], a)))
        return 3;
    /* A program that reports a failure first looks for the translations of its message. */
    if (((a && !b) || (b && !a)) && (a ?: b)->key->outcome == ENOENT)
        return 2;

    /* Programs cause these on purpose, to find something out. */
    bool only_asks =
        error == EEXIST || error == ENOTTY || error == ESPIPE || (!a && error == EINVAL);

    return error && !only_asks ? 0 : 1;
}

void differences_find(struct run_differences *all)
{
    const struct paired_fact *limit = pair_facts(all);

    FOR_EACH_GROUP(begin, end, all->facts, limit, SAME_SUBJECT)
    compare_subject(all, begin, end);
    if (all->count)
        qsort(all->list, all->count, sizeof(*all->list), most_telling_first);
    for (size_t i = 0; i < all->count; i++) {
        const struct run_difference *each = &all->list[i];
        int lead = all->first ? rank_of(all, all->first) - rank_of(all, each) : 1;

        if (!each->is_minor && (lead > 0 || (!lead && moment_of(each) < moment_of(all->first))))
            all->first = each;
    }
}

const struct run_fact *differences_find_instead(const struct run_differences *all, unsigned side,
                                                const struct run_fact *fact)
{
    for (size_t i = 0; i < all->runs[side]->count; i++) {
        const struct run_fact *each = all->runs[side]->facts[i];

        if (is_own(each) && each->progress == fact->progress &&
            strcmp(each->key->name, fact->key->name) == 0)
            return each;
    }
    return NULL;
}

void differences_free(struct run_differences *all)
{
    free(all->facts);
    free(all->list);
    interner_free(&all->subjects);
}
