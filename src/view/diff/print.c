/* The differences as tables. */
#include <inttypes.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "format/json.h"
#include "format/words.h"
#include "view/diff/differences.h"
#include "view/histogram.h"
#include "view/sheet.h"

static const struct {
    const char *name, *title, *heading;
} kinds[] = {
    [DIFFERS_IN_PROGRAM] = {"program", "Programs:", "COMMAND"},
    [DIFFERS_IN_FILE] = {"file", "Files:", "FILE"},
    [DIFFERS_IN_PEER] = {"peer", "Peers:", "PEER"},
    [DIFFERS_IN_RESULT] = {"result", "Results:", "ON"},
    [DIFFERS_IN_COUNT] = {"count", "Counts:", "ON"},
    [DIFFERS_IN_TIME] = {"time", "Times:", "ON"},
};

static bool is_of_one_call(enum difference_kind kind)
{
    return kind >= DIFFERS_IN_RESULT;
}

static void add_outcome(struct text *text, const struct fact_key *key)
{
    if (key->outcome == OUTCOME_STARTED)
        text_add(text, "ran");
    else if (key->kind == SUBJECT_PROGRAM && WIFSIGNALED(key->outcome))
        format_signal(text, WTERMSIG(key->outcome));
    else if (key->kind == SUBJECT_PROGRAM)
        text_printf(text, "status %d", WEXITSTATUS(key->outcome));
    else if (!key->outcome || errno_name(key->outcome))
        text_add(text, key->outcome ? errno_name(key->outcome) : "ok");
    else
        text_printf(text, "%d", key->outcome);
}

/* Each once. In text, a program's come with how often. */
static void add_outcomes(struct text *text, const struct run_difference *difference, unsigned side,
                         bool json)
{
    struct map said = {0};

    for (const struct paired_fact *each = difference->begin; each < difference->end; each++) {
        const struct fact_key *key = each->fact->key;
        uint64_t count = 0;

        if (each->side != side || key->outcome == OUTCOME_PASSING ||
            map_put(&said, (uint32_t)key->outcome, &said))
            continue;
        text_add(text, said.count == 1 ? "" : json ? "," : ", ");
        text_add(text, json ? "\"" : "");
        add_outcome(text, key);
        text_add(text, json ? "\"" : "");
        for (const struct paired_fact *same = each; same < difference->end; same++)
            if (same->side == side && same->fact->key->outcome == key->outcome)
                count += same->fact->calls;
        if (!json && key->kind == SUBJECT_PROGRAM && count > 1)
            text_printf(text, " (%" PRIu64 ")", count);
    }
    map_free(&said, NULL);
}

static void add_side(struct text *text, const struct run_difference *difference, unsigned index)
{
    const struct run_side *side = &difference->sides[index];

    if (difference->kind == DIFFERS_IN_TIME)
        format_duration(text, (double)side->time);
    else if (difference->kind == DIFFERS_IN_COUNT)
        text_add_unsigned(text, side->settled_calls);
    else if (!side->settled_calls)
        text_add_char(text, '-');
    else if (is_of_one_call(difference->kind) || (!side->read && !side->written))
        add_outcomes(text, difference, index, false);
    else if (side->read && side->written)
        text_printf(text, "%" PRIu64 " read, %" PRIu64 " written", side->read, side->written);
    else
        text_printf(text, "%" PRIu64 "%s", side->read + side->written,
                    side->read ? " read" : " written");
}

static const char *line_of(const struct run_differences *all, unsigned side)
{
    const struct run_fact *fact =
        all->first->sides[side].first
            ?: differences_find_instead(all, side, all->first->sides[!side].first);

    return fact && *fact->line ? fact->line + strspn(fact->line, " ") : NULL;
}

static void add_side_json(struct text *text, const struct run_differences *all,
                          const struct run_difference *difference, unsigned index)
{
    const struct run_side *side = &difference->sides[index];
    const char *const keys[] = {"calls", "time", "bytes_read", "bytes_written"};
    const uint64_t numbers[] = {side->settled_calls, side->time, side->read, side->written};

    text_add(text, index ? ",\"b\":{" : ",\"a\":{");
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        json_add_key(text, keys[i]);
        json_add_unsigned(text, numbers[i]);
    }
    text_add(text, ",\"results\":[");
    add_outcomes(text, difference, index, true);
    text_add_char(text, ']');
    if (difference == all->first && line_of(all, index)) {
        json_add_key(text, "line");
        json_add_string(text, line_of(all, index));
    }
    text_add_char(text, '}');
}

static void add_row(struct sheet *sheet, const struct run_differences *all,
                    const struct run_difference *difference)
{
    const char *name = difference->begin->fact->key->name, *subject = difference->begin->subject;
    struct text *text = sheet_cell(sheet);

    if (sheet->json)
        text_printf(text, ",\"kind\":\"%s\"%s%s", kinds[difference->kind].name,
                    difference == all->first ? ",\"first\":true" : "",
                    difference->is_minor ? ",\"minor\":true" : "");
    else
        text_add_char(text, difference->is_minor ? '~' : ' ');
    for (unsigned side = 0; side < 2; side++) {
        if (sheet->json)
            add_side_json(sheet_cell(sheet), all, difference, side);
        else
            add_side(sheet_cell(sheet), difference, side);
    }
    if (is_of_one_call(difference->kind))
        sheet_add_bytes(sheet, name, strlen(name));
    else
        sheet_add_blank(sheet);
    if (*subject)
        sheet_add_bytes(sheet, subject, strlen(subject));
    else
        sheet_cell(sheet);
    sheet_end_row(sheet);
}

static void begin_table(struct sheet *sheet, enum difference_kind kind, char *const names[2])
{
    enum cell_kind sides = kind >= DIFFERS_IN_COUNT ? CELL_NUMBER : CELL_TEXT;
    const struct sheet_column columns[] = {
        {"", .width = 1},
        {names[0], .kind = sides, .width = 1 + strlen(names[0])},
        {names[1], .kind = sides, .width = 1 + strlen(names[1])},
        {is_of_one_call(kind) ? "CALL" : NULL, "name", .kind = CELL_TEXT},
        {kinds[kind].heading, "subject", .kind = CELL_TEXT},
    };

    sheet_add_table(sheet, "difference", kinds[kind].title, columns, ARRAY_SIZE(columns));
}

static void add_first(struct sheet *sheet, const struct run_differences *all, char *const names[2])
{
    const struct run_difference *first = all->first;
    const char *subject = first->begin->subject;
    int width = (int)MAX(strlen(names[0]), strlen(names[1]));
    SCOPED(text_free) struct text text = {0};

    if (is_of_one_call(first->kind))
        text_printf(&text, "%s of %s%s", kinds[first->kind].name, first->begin->fact->key->name,
                    *subject ? " on " : "");
    else
        text_printf(&text, "%s ", kinds[first->kind].name);
    escape_plain(&text, subject, strlen(subject));
    sheet_note(sheet, "First difference: the %s", text_string(&text));
    for (unsigned side = 0; side < 2; side++) {
        text.length = 0;
        add_side(&text, first, side);
        sheet_note(sheet, "  %-*s  %s", width, names[side],
                   first->sides[side].settled_calls ? text_string(&text)
                   : line_of(all, side)             ? "none, but:"
                                                    : "none");
        if (line_of(all, side))
            sheet_note(sheet, "      %s", line_of(all, side));
    }
}

static char *escaped(const char *string)
{
    struct text text = {0};

    escape_plain(&text, string, strlen(string));
    return text_take(&text);
}

bool diff_print(struct run_facts *first, struct run_facts *second, struct writer *output, bool json)
{
    static const enum difference_kind order[] = {DIFFERS_IN_PROGRAM, DIFFERS_IN_FILE,
                                                 DIFFERS_IN_RESULT,  DIFFERS_IN_PEER,
                                                 DIFFERS_IN_COUNT,   DIFFERS_IN_TIME};
    SCOPED(differences_free) struct run_differences all = {.runs = {first, second}};
    struct sheet sheet =
        sheet_open(&(struct table_view){.writer = output, .json = json},
                   &(struct stream){.session = first->session, .origin = first->origin});
    char *const names[] = {escaped(first->name), escaped(second->name)};

    differences_find(&all);
    for (unsigned side = 0; side < 2; side++)
        if (all.runs[side]->lost)
            sheet_note(&sheet, "LOST %" PRIu64 " events in %s, so this is incomplete!",
                       all.runs[side]->lost, names[side]);
    for (unsigned side = 0; side < 2; side++)
        if (all.runs[side]->session.header.flags & SESSION_LACKS_MEMORY)
            sheet_note(&sheet,
                       "%s is from perf events, so it lacks addresses, command lines and perhaps "
                       "paths; record with --backend bpf or ptrace.",
                       names[side]);
    if (all.first && json) {
        begin_table(&sheet, all.first->kind, names);
        add_row(&sheet, &all, all.first);
    } else if (all.first) {
        add_first(&sheet, &all, names);
    } else if (all.count && !json) {
        sheet_note(&sheet, "The runs differ only as two runs of one program can (~).");
    }
    for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
        begin_table(&sheet, order[i], names);
        for (size_t j = 0; j < all.count; j++)
            if (all.list[j].kind == order[i] && !(json && &all.list[j] == all.first))
                add_row(&sheet, &all, &all.list[j]);
    }
    sheet_close(&sheet);
    free(names[0]);
    free(names[1]);
    return all.first != NULL;
}
