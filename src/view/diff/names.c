/*
 * Takes out of a path or a command line what differs between any two runs. A name that both runs
 * have is no such thing, and stays as it is.
 */
#include <ctype.h>
#include <stdlib.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "view/diff/facts.h"

#define SEPARATORS "/ =,:@"
#define DIGITS "0123456789"

enum {
    SHORTEST_ID_IN_WORD = 3, /* digits; the 3 of "python3" is no pid */
    RANDOM_LETTERS = 6,      /* that end a name of mkstemp()'s kind */
};

struct name_history *run_name(struct run_facts *run, const char *name, size_t length)
{
    return intern(&run->names, name, length, sizeof(struct name_history), NULL);
}

struct name_history *run_last_name(struct run_facts *run, const char *path)
{
    const char *end = path + strlen(path), *word = end;

    while (word > path && !strchr(SEPARATORS, word[-1]))
        word--;
    return run_name(run, word, (size_t)(end - word));
}

static bool is_temporary(const struct name_history *history)
{
    return history->is_private || (history->was_created && history->was_removed);
}

/* That of the word with XXXXXX for its end. The word is longer than that. */
static struct name_history *template_of(struct run_facts *run, const char *word, size_t length)
{
    AUTO_FREE char *name = xstrndup(word, length);

    memset(name + length - RANDOM_LETTERS, 'X', RANDOM_LETTERS);
    return run_name(run, name, length);
}

static void note_word(struct run_facts *run, const char *word, size_t length)
{
    struct name_history *history = run_name(run, word, length);

    history->occurs = true;
    if (history->was_to_be_new && is_temporary(history) && length > RANDOM_LETTERS)
        template_of(run, word, length)->is_template = true;
}

/* git makes up a name, finds that its folder is missing, and then makes up another. */
static bool is_failed_temporary(struct run_facts *run, struct run_facts *other, const char *word,
                                size_t length)
{
    const struct name_history *history = run_name(run, word, length);

    return history->was_to_be_new && !history->was_found && length > RANDOM_LETTERS &&
           (template_of(run, word, length)->is_template ||
            template_of(other, word, length)->is_template);
}

void run_note_names(struct run_facts *run)
{
    for (size_t i = 0; i < run->count; i++) {
        const char *subject = run->facts[i]->subject;

        run_name(run, subject, strlen(subject))->occurs = true;
        for (const char *word = subject; *word; word += strcspn(word, SEPARATORS) ?: 1)
            note_word(run, word, strcspn(word, SEPARATORS));
    }
}

/* In these directories, each name is a pid, a descriptor or a terminal. */
static bool is_numbered_by_kernel(struct text *before)
{
    static const char *const directories[] = {"/proc/", "/task/", "/fd/", "/fdinfo/", "/dev/pts/"};

    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        if (ends_with(text_string(before), directories[i]))
            return true;
    return false;
}

static void add_without_ids(struct text *text, const struct run_facts *run, const char *word,
                            size_t length)
{
    for (size_t at = 0, digits; at < length; at += digits ?: 1) {
        digits = strspn(word + at, DIGITS);

        bool stands_alone =
            (!at || !isalnum((uint8_t)word[at - 1])) && !isalnum((uint8_t)word[at + digits]);

        if ((digits >= SHORTEST_ID_IN_WORD || (digits && stands_alone)) &&
            map_get(&run->ids, strtoull(word + at, NULL, 10)))
            text_add(text, "<pid>");
        else
            text_add_bytes(text, word + at, digits ?: 1);
    }
}

static void add_word(struct text *text, struct run_facts *run, struct run_facts *other,
                     const char *word, size_t length)
{
    const struct name_history *history = run_name(run, word, length);
    /* The kernel names an O_TMPFILE by its inode. */
    bool is_nameless = word[0] == '#' && length > 1 && strspn(word + 1, DIGITS) == length - 1;

    if (strspn(word, DIGITS) == length && is_numbered_by_kernel(text))
        text_add(text, "<n>");
    else if (!is_nameless && run_name(other, word, length)->occurs)
        text_add_bytes(text, word, length);
    else if (is_nameless || is_temporary(history) || is_failed_temporary(run, other, word, length))
        text_add(text, "<temp>");
    else
        add_without_ids(text, run, word, length);
}

void run_add_subject(struct text *text, struct run_facts *run, struct run_facts *other,
                     const struct run_fact *fact)
{
    const char *subject = fact->subject;
    const struct name_history *history = run_name(run, subject, strlen(subject));
    bool is_shared = run_name(other, subject, strlen(subject))->occurs;
    bool has_moved = !is_shared && run->directory && other->directory &&
                     strlen(run->directory) > 1 && strlen(other->directory) > 1 &&
                     strcmp(run->directory, other->directory) != 0;
    size_t start_length = has_moved ? strlen(run->directory) : 0;

    if (fact->key->kind == SUBJECT_FILE && history->is_standard && !history->was_looked_up)
        return text_add(text, STANDARD_STREAM);
    if (fact->key->kind == SUBJECT_PEER && !starts_with(subject, "UNIX"))
        return text_add(text, subject);
    for (const char *at = subject; *at;) {
        size_t length = strcspn(at, SEPARATORS);

        if (has_moved && starts_with(at, run->directory) && strchr(SEPARATORS, at[start_length])) {
            text_add_char(text, '.');
            length = start_length;
        } else if (length) {
            add_word(text, run, other, at, length);
        } else {
            text_add_char(text, *at);
        }
        at += length ?: 1;
    }
}
