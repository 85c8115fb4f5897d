#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, substitutions and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][SUGGESTION_LENGTH] = {0};

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = MIN(row[j - 1], above[j]) + 1;
            row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestions_offer(struct suggestions *suggestions, const char *candidate)
{
    size_t wanted_length = strnlen(suggestions->wanted, SUGGESTION_LENGTH);
    size_t length = strlen(candidate);
    size_t limit = MIN(wanted_length / 3 + 1, 4);

    if (wanted_length >= SUGGESTION_LENGTH || length >= SUGGESTION_LENGTH)
        return;

    size_t distance = MAX(length, wanted_length) - MIN(length, wanted_length);

    if (distance <= limit)
        distance = edit_distance(suggestions->wanted, wanted_length, candidate, length);
    if (distance > limit) {
        if (wanted_length < 3 || !strstr(candidate, suggestions->wanted))
            return;
        distance = limit + 1;
    }
    if (suggestions->count == 0 || distance < suggestions->distance) {
        suggestions->count = 0;
        suggestions->distance = distance;
    }
    if (distance > suggestions->distance || suggestions->count == SUGGESTION_COUNT)
        return;
    for (size_t i = 0; i < suggestions->count; i++)
        if (strcmp(suggestions->names[i], candidate) == 0)
            return;
    memcpy(suggestions->names[suggestions->count++], candidate, length + 1);
}

int suggestions_append(const struct suggestions *suggestions, struct error *error)
{
    for (size_t i = 0; i < suggestions->count; i++) {
        bool last = i + 1 == suggestions->count;
        const char *lead = i == 0 ? "; did you mean " : last ? " or " : ", ";

        error_append(error, "%s'%s'%s", lead, suggestions->names[i], last ? "?" : "");
    }
    return error_result(error);
}
