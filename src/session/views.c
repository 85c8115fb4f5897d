#include "session/views.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"

#define LINE_FORMAT_ADDRESS(name) &name##_line_format,
#define VIEW_TYPE_ADDRESS(name) &name##_view_type,
static const struct line_format *const formats[] = {FOR_EACH_LINE_FORMAT(LINE_FORMAT_ADDRESS)};
static const struct view_type *const types[] = {FOR_EACH_VIEW_TYPE(VIEW_TYPE_ADDRESS)};

void view_choice_init(struct view_choice *choice)
{
    *choice = (struct view_choice){0};
    for (size_t i = 0; i < VIEW_TYPES; i++)
        choice->settings[i] = xcalloc(1, types[i]->options.own_size);
}

void view_choice_free(struct view_choice *choice)
{
    for (size_t i = 0; i < VIEW_TYPES; i++)
        free(choice->settings[i]);
}

static const struct view_request *strongest_request(const struct view_choice *choice)
{
    const struct view_request *strongest = choice->requests;

    for (size_t i = 1; i < VIEW_TYPES; i++)
        if (choice->requests[i].lines > strongest->lines)
            strongest = &choice->requests[i];
    return strongest;
}

static void ask_for_event(struct selection *selection, const char *event)
{
    for (size_t i = 0; i < selection->count; i++)
        if (selector_matches_event(&selection->selectors[i], event))
            return;
    selection_add(selection, SELECT_TRACEPOINT, event)->only_switches = true;
}

static void ask_for_stacks(struct session_settings *settings, uint32_t depth)
{
    const struct selection *selection = &settings->selection;
    bool has_stacks = settings->stack.depth || settings->input_count;

    for (size_t i = 0; i < selection->count; i++)
        has_stacks |= selection->selectors[i].stack.depth || selection->selectors[i].stack.method;
    if (!has_stacks)
        settings->stack.depth = (uint32_t)MAX(settings->filter.min_stack, depth);
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat one, other;

    if (!first || !second)
        return false;
    if (stat(first, &one) != 0 || stat(second, &other) != 0)
        return strcmp(first, second) == 0;
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino && !S_ISCHR(one.st_mode);
}

static int check_files(const struct view_choice *choice, const struct session_settings *settings,
                       struct error *error)
{
    for (size_t i = 0; i <= VIEW_TYPES; i++) {
        const char *file = i < VIEW_TYPES ? choice->requests[i].file : choice->output;
        bool is_shared = i < VIEW_TYPES && is_same_file(file, choice->output);

        for (size_t j = i + 1; j < VIEW_TYPES; j++)
            is_shared |= is_same_file(file, choice->requests[j].file);
        for (size_t j = 0; j < settings->input_count; j++)
            is_shared |=
                strcmp(settings->inputs[j], "-") != 0 && is_same_file(file, settings->inputs[j]);
        if (is_shared)
            return error_set(error, EINVAL, "'%s' is named twice; give %s a file of its own", file,
                             i < VIEW_TYPES ? choice->requests[i].option : "-o");
    }
    return 0;
}

int view_choice_settle(struct view_choice *choice, struct session_settings *settings,
                       struct error *error)
{
    for (size_t i = 0; i < VIEW_TYPES; i++)
        if (types[i]->request(choice->settings[i], &choice->requests[i], error) < 0)
            return error_result(error);

    const struct view_request *strongest = strongest_request(choice);
    bool shows_stacks = view_choice_has_lines(choice);

    for (const struct view_request *request = choice->requests;
         request < choice->requests + VIEW_TYPES; request++) {
        if (request->takes_screen && strongest->lines == LINES_KEPT)
            return error_set(error, EINVAL, "%s takes the screen, so it cannot go with %s; use -s",
                             request->option, strongest->option);
        if (request->option && context_is_wanted(&settings->context))
            return error_set(error, EINVAL,
                             "-B and -A choose lines, so they cannot go with %s; give them to "
                             "'trace record', and %s to 'trace -i'",
                             request->option, request->option);
        if (request->event)
            ask_for_event(&settings->selection, request->event);
        if (request->needs_scheduling)
            session_select_scheduling(settings, false);
        settings->probes.needs_no_callers |= request->takes_screen;
        /* Calls make a flame graph by themselves. */
        if ((request->needs_stacks && !settings->probes.calls) || request->needs_opening_stacks)
            ask_for_stacks(settings,
                           request->needs_roots ? LARGEST_STACK_DEPTH : DEFAULT_STACK_DEPTH);
        settings->memory_option = request->needs_memory ? request->option : settings->memory_option;
        settings->only_opening_stacks |= request->needs_opening_stacks;
        shows_stacks |= request->needs_stacks || request->file;
    }
    settings->only_opening_stacks &= !shows_stacks;
    return check_files(choice, settings, error);
}

bool view_choice_has_lines(const struct view_choice *choice)
{
    enum line_effect effect = strongest_request(choice)->lines;

    return effect != LINES_REPLACED && (effect != LINES_ONLY_TO_FILE || choice->output);
}

int view_choice_open(const struct view_choice *choice, struct session *session,
                     struct writer *output, const struct line_options *lines, struct error *error)
{
    struct view_context context = session_view_context(session, output, lines);

    context.json = formats[choice->format]->is_json;
    context.has_header = context.has_lines = view_choice_has_lines(choice);
    if (context.has_lines)
        session_add_view(session, formats[choice->format]->open(&context));
    for (size_t i = 0; i < VIEW_TYPES; i++) {
        const char *file = choice->requests[i].file;

        if (!choice->requests[i].option)
            continue;
        if (choice->requests[i].needs_all_syscalls && !session_has_all_syscalls(session))
            return error_set(error, EINVAL, "%s must see every call; leave out -e and the filters",
                             choice->requests[i].option);
        if (choice->requests[i].needs_all_calls && !session_has_all_calls(session))
            return error_set(error, EINVAL,
                             "%s must see every call of a process; leave out -e and the filters%s",
                             choice->requests[i].option,
                             context.is_live ? ", and choose tasks only by a command, -p or -a"
                                             : "");
        context.output =
            file ? session_open_output(session, file, EXISTING_KEEP_AS_OLD, error) : output;

        struct view *view =
            context.output ? types[i]->open(choice->settings[i], &context, error) : NULL;

        if (!view)
            return error_result(error);
        session_add_view(session, view);
        context.has_header |= !file;
    }
    return 0;
}
