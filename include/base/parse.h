/*
 * The one parser for each kind of value that users type: names, lists, counts, sizes and times.
 * Letter case, and white space and commas around a value, mean nothing.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/error.h"

#define WHITE_SPACE " \t\r\n"
#define WORD_SEPARATORS "," WHITE_SPACE

/* For text that programs write: decimal, or hexadecimal after "0x". No sign, unit or space. */
bool parse_unsigned(const char *string, uint64_t *number);

/* A whole number. The suffixes k, M and G are powers of 1000: "2.5k". */
bool parse_count(const char *string, uint64_t *count);
/* The same, with an optional Hz. */
bool parse_frequency(const char *string, uint64_t *hertz);
/* "64M", "1.5 GiB", "512kb", in powers of 1024. A bare number counts `bare_unit` bytes. */
bool parse_size(const char *string, uint64_t bare_unit, uint64_t *bytes);
/* The same for a word within a filter, which must end in a unit: there "010" is octal. */
bool parse_size_in_filter(const char *word, size_t length, uint64_t *bytes);
/* With ns, us, ms, s, min or h. A bare number, which may have a fraction, counts `bare_unit` ns. */
bool parse_duration(const char *string, uint64_t bare_unit, uint64_t *nanoseconds);
/* From 0 to 100, with an optional '%'. */
bool parse_percentage(const char *string, double *percent);

/* Whether what was typed is this name. '-' and '_' stand for each other. */
bool typed_equals(const char *typed, const char *name);
/* The place of what was typed in "a|b|c"; or -1. */
int parse_choice(const char *typed, const char *choices);
/* What follows the name and then the mark, as in "Trace = read"; or NULL if they are not there. */
const char *typed_after(const char *typed, const char *name, char mark);

/* These work in place. The first removes the white space at both ends. */
char *typed_trim(char *string);
/* Leaves alone what is in square brackets, since case matters in a glob's "[!A-Z]". */
char *typed_lower(char *string);

enum {
    LIST_ITEM_SIZE = 512 /* an item is cut to this, which is longer than any name or number */
};

/* Copies the next item that is not empty, trimmed, and advances `*list`, which may be NULL. */
bool typed_list_next(char **list, const char *separators, char item[LIST_ITEM_SIZE]);

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared */
#define FOR_EACH_LISTED(item, list, separators)                    \
    for (char item[LIST_ITEM_SIZE], *item##_rest = (char *)(list); \
         typed_list_next(&item##_rest, separators, item);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The items of a list, which commas or white space separate. */
#define FOR_EACH_WORD(word, list) FOR_EACH_LISTED(word, list, WORD_SEPARATORS)
/* The same for items that may hold spaces, such as task names. */
#define FOR_EACH_PHRASE(phrase, list) FOR_EACH_LISTED(phrase, list, ",\r\n")

static inline bool typed_is_empty(const char *list)
{
    return !list[strspn(list, WORD_SEPARATORS)];
}

/* A set of pids or CPUs, in the order given. Zeroed is empty. */
struct id_list {
    uint32_t *ids;
    size_t count;
};

void id_list_add(struct id_list *list, uint32_t id);
bool id_list_has(const struct id_list *list, uint32_t id);
void id_list_free(struct id_list *list);

/* Adds ids separated by commas or white space, none above `largest`; with `ranges`, also "2-5". */
bool parse_id_list(const char *string, uint32_t largest, bool ranges, struct id_list *list);

/* Fails on typographic quotes, dashes and spaces, which come with text pasted from a web page. */
int check_typography(const char *string, struct error *error);
