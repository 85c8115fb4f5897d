
#include <string.h>

#include "abi/table.h"
#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "cli/command.h"
#include "tracefs/mount.h"

/* The word so far. Its first `kept` bytes, such as the earlier items of a list, stay. */
struct partial_word {
    const char *word;
    int kept;
};

static void offer(const struct partial_word *typed, const char *prefix, const char *name,
                  size_t length)
{
    const char *rest = typed->word + typed->kept;
    char candidate[256];

    snprintf(candidate, sizeof(candidate), "%s%.*s", prefix, (int)length, name);
    if (starts_with(candidate, rest))
        printf("%.*s%s\n", typed->kept, typed->word, candidate);
}

static void offer_each(const struct partial_word *typed, const char *list, const char *separators)
{
    while (list && *(list += strspn(list, separators))) {
        offer(typed, "", list, strcspn(list, separators));
        list += strcspn(list, separators);
    }
}

static void offer_events(struct partial_word typed)
{
    const char *comma = strrchr(typed.word, ',');
    struct tracefs_dir tracing;

    typed.kept = comma ? (int)(comma + 1 - typed.word) : typed.word[0] == '!';
    FOR_EACH_CALL_NUMBER(number)
        if (syscall_find(ABI_NATIVE, number))
            offer_each(&typed, syscall_find(ABI_NATIVE, number)->name, "");
    for (const struct syscall_class *group = syscall_classes; group->name; group++)
        offer(&typed, "%", group->name, strlen(group->name));
    if (tracefs_dir_open(&tracing, IGNORED_ERROR) == 0) {
        AUTO_FREE char *events = file_read(NULL, "%s/available_events", tracing.path);

        offer_each(&typed, events, "\n");
        tracefs_dir_close(&tracing);
    }
}

static bool names_option(const struct option_spec *spec, const char *word)
{
    if (word[0] != '-' || !word[1])
        return false;
    return word[1] == '-' ? spec->name && strcmp(word + 2, spec->name) == 0
                          : word[1] == spec->letter && !word[2];
}

static void offer_for_option(const struct option_spec *spec, const char *previous,
                             const struct partial_word *typed)
{
    if (typed->word[0] == '-') {
        if (spec->name)
            offer(typed, "--", spec->name, strlen(spec->name));
    } else if (spec->value && names_option(spec, previous)) {
        char buffer[OPTION_VALUE_SIZE];
        const char *value = option_value(spec, buffer);

        if (spec->letter == 'e' || strcmp(value, "EVENT") == 0)
            offer_events(*typed);
        else if (strchr(value, '|') && value[0] >= 'a')
            offer_each(typed, value, "|[],SIZE");
    }
}

void print_completions(char **words)
{
    size_t count = 0;

    while (words[count])
        count++;
    if (count < 2)
        return;

    const char *program = basename(words[0]);
    bool is_link = strcmp(program, "trace") == 0 || strcmp(program, "strace") == 0;
    const struct command *command = command_find(is_link ? program : words[1], IGNORED_ERROR);
    struct partial_word typed = {words[count - 1], 0};

    if (!is_link && (count == 2 || command == &help_command)) {
        for (const struct command *const *other = all_commands; *other; other++)
            offer_each(&typed, (*other)->name, "");
        return;
    }
    command = command_refine(command, words[is_link ? 1 : 2]);
    for (const struct option_use *use = command ? command->groups : NULL; use && use->group; use++)
        for (size_t i = 0; i < use->group->count; i++)
            offer_for_option(&use->group->options[i], words[count - 2], &typed);
}
