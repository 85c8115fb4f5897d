/* The view behind --plot: which values it takes, and when it draws them. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/escape.h"
#include "base/parse.h"
#include "format/json.h"
#include "grid.h"
#include "model/functions.h"
#include "view/sheet.h"

#define REDRAW_INTERVAL (100 * NS_PER_MS)

enum {
    WIDTH_OFF_A_TERMINAL = 100,
    MAX_NAMES_OFFERED = 400, /* bytes */
};

struct plot_settings {
    const char *text;
    char event[LIST_ITEM_SIZE]; /* a glob; or empty for all */
    const char *field;
};

struct plot_view {
    struct table_view base;
    struct plot_settings settings;
    struct call_decoder *calls;
    struct event_decoder *events;
    bool is_live_screen;
    uint64_t next_redraw;
    size_t lines_drawn;
    struct text offered; /* the numbers of the first event that fitted, but lacked the field */
    struct plot_grid grid;
};

static struct plot_view *plot_of(struct view *view)
{
    return CONTAINER_OF(view, struct plot_view, base.view);
}

/* A method also goes by the name of its struct, which is the second line of its label. */
static bool is_method_of(const struct event_type *type, const char *name)
{
    AUTO_FREE char *label = record_copy_text(type->definition, CHUNK_STRING);
    const char *own = strchr(label, '\n');

    return own && starts_with(own + 1, name) && strchr(":\n", own[1 + strlen(name)]);
}

static bool is_wanted(const struct plot_view *self, const struct item *item)
{
    const char *glob = self->settings.event;
    const struct operation *call = item->operation;
    char buffer[32];

    if (!*glob)
        return item->kind != ITEM_CONTEXT;

    const char *name = item->event_type ? item->event_type->name
                                        : syscall_name(call->enter->abi, call->enter->number,
                                                       item->stream->session.machine, buffer);

    return fnmatch(glob, name, 0) == 0 ||
           (strchr(name, ':') && fnmatch(glob, strchr(name, ':') + 1, 0) == 0) ||
           (event_type_has_members(item->event_type) && is_method_of(item->event_type, glob));
}

static bool is_number(const struct value *value)
{
    return value->kind <= VALUE_HEX || value->kind == VALUE_CONSTANTS ||
           value->kind == VALUE_DESCRIPTOR || value->kind == VALUE_PORT ||
           value->kind == VALUE_SIGNAL;
}

/* "a.b" is a member of a struct. Of a change, it gives the value after it. */
static const struct value *find_value(const struct value *first, const char *path)
{
    size_t length = strcspn(path, ".");

    FOR_EACH_VALUE(field, first) {
        const struct value *value = field->kind == VALUE_CHANGE ? field->children->next : field;

        if (!field->name || strncmp(field->name, path, length) != 0 || field->name[length])
            continue;
        if (!path[length])
            return is_number(value) ? value : NULL;
        return value->kind == VALUE_STRUCT ? find_value(value->children, path + length + 1) : NULL;
    }
    return NULL;
}

static void offer_names(struct plot_view *self, const struct value *first, bool has_result)
{
    struct text *offered = &self->offered;

    text_add(offered, has_result ? ", duration, ret" : "");
    FOR_EACH_VALUE(field, first)
        if (field->name && find_value(field, field->name) && offered->length < MAX_NAMES_OFFERED)
            text_printf(offered, ", %s", field->name);
}

static bool read_value(struct plot_view *self, const struct item *item, int64_t *number)
{
    const struct operation *call = item->operation;

    if (call && self->grid.is_duration) {
        *number =
            operation_is_timed(call) ? (int64_t)MIN(operation_duration(call), INT64_MAX / 2) : -1;
        return *number >= 0;
    }

    const struct decoded_call *decoded = call ? decode_call(self->calls, item) : NULL;
    const struct value *first =
        call ? decoded->arguments : decode_event(self->events, item)->fields;
    const struct value *value =
        self->grid.is_duration ? NULL : find_value(first, self->settings.field);

    if (!value && call && strcmp(self->settings.field, "ret") == 0 && decoded->result &&
        (decoded->error || is_number(decoded->result) || decoded->result->kind == VALUE_ADDRESS))
        value = decoded->result;
    if (value)
        *number = decoded && decoded->error && value == decoded->result ? -decoded->error
                                                                        : (int64_t)value->raw;
    else if (!self->offered.length)
        offer_names(self, first, call != NULL);
    return value != NULL;
}

static void accept_item(struct view *view, const struct item *item)
{
    struct plot_view *self = plot_of(view);
    int64_t number;

    table_view_note_loss(&self->base, item);
    if ((item->kind == ITEM_FINISHED || (item->event_type && item->record->type == RECORD_EVENT)) &&
        is_wanted(self, item) && read_value(self, item, &number))
        plot_add(&self->grid, MAX(item->time, self->grid.last), number);
}

/* Each picture replaces the one before it. */
static void draw(struct plot_view *self, bool only_recent, uint64_t origin)
{
    struct text *text = writer_text(self->base.writer);
    struct winsize screen = {0};

    ioctl(writer_fd(self->base.writer), TIOCGWINSZ, &screen);
    if (self->lines_drawn)
        text_printf(text, "\033[%zuF\033[J", self->lines_drawn);

    size_t start = text->length;

    text_add(text, "\n ");
    escape_plain(text, self->settings.text, strlen(self->settings.text));
    text_printf(text, ": %" PRIu64 " values", self->grid.all.count);
    if (self->base.lost)
        text_printf(text, "; LOST %" PRIu64 " events, which are not among them!", self->base.lost);
    text_add_char(text, '\n');
    if (self->grid.all.count)
        plot_draw(text, &self->grid, screen.ws_col ?: WIDTH_OFF_A_TERMINAL, only_recent, origin);
    for (self->lines_drawn = 0; start < text->length; start++)
        self->lines_drawn += text->data[start] == '\n';
}

static bool tick(struct view *view, uint64_t now)
{
    struct plot_view *self = plot_of(view);

    if (self->is_live_screen && now >= self->next_redraw) {
        self->next_redraw = now + REDRAW_INTERVAL;
        plot_advance(&self->grid, now);
        draw(self, true, 0);
    }
    return true;
}

static int finish(struct view *view, const struct stream *stream, UNUSED struct error *error)
{
    struct plot_view *self = plot_of(view);
    struct text *text = writer_text(self->base.writer);
    uint64_t origin = stream->origin ?: stream->session.header.time;

    if (self->base.json) {
        struct sheet sheet = sheet_open(&self->base, stream);

        sheet_close(&sheet);
        text_add(text, "{\"type\":\"plot\",\"name\":");
        json_add_string(text, self->settings.text);
        plot_add_json(text, &self->grid, origin);
        text_add(text, "}\n");
    } else {
        draw(self, false, origin);
    }
    if (!self->grid.all.count && self->offered.length)
        notice("--plot found no number '%s'; the first that fitted had %s", self->settings.field,
               text_string(&self->offered) + strlen(", "));
    else if (!self->grid.all.count)
        notice("--plot saw no %s; -e selects what is traced",
               *self->settings.event ? self->settings.event : "call or event");
    return 0;
}

static void free_plot(struct view *view)
{
    text_free(&plot_of(view)->offered);
    free(plot_of(view));
}

static struct view *open_plot(const void *settings, const struct view_context *context,
                              UNUSED struct error *error)
{
    struct plot_view *self = xcalloc(1, sizeof(*self));
    struct decode_options options = {.verbose = true, .array_limit = 1};

    self->settings = *(const struct plot_settings *)settings;
    self->grid.is_duration = strcmp(self->settings.field, "duration") == 0;
    self->base = table_view_of(
        context, (struct view){.wants.memory = strchr(self->settings.field, '.') != NULL,
                               .wants.verbose = true,
                               .accept = accept_item,
                               .tick = tick,
                               .finish = finish,
                               .free = free_plot,
                               .takes_context = true,
                               .takes_functions = true});
    self->calls = decoders_for_calls(context->decoders, &options);
    self->events = decoders_for_events(context->decoders);
    self->is_live_screen = context->is_live && !context->json && isatty(writer_fd(context->output));
    return &self->base.view;
}

static int request_plot(const void *options, struct view_request *request,
                        UNUSED struct error *error)
{
    const struct plot_settings *settings = options;
    const char *event = settings->event;
    bool is_tracepoint = strchr(event, ':') && !strstr(event, "probe:") &&
                         !starts_with(event, "usdt:") && !starts_with(event, "uring:");

    if (settings->text)
        *request = (struct view_request){"--plot", .event = is_tracepoint ? event : NULL,
                                         .lines = LINES_REPLACED, .takes_screen = true};
    return 0;
}

static int parse_plot(void *setting, const char *value, struct error *error)
{
    struct plot_settings *settings = setting;
    const char *dot = strchr(value = typed_trim((char *)value), '.');

    settings->text = value;
    settings->field = dot ? dot + 1 : value;
    snprintf(settings->event, sizeof(settings->event), "%.*s", dot ? (int)(dot - value) : 0, value);
    if (typed_equals(settings->field, "duration"))
        settings->field = "duration";
    if (!*settings->field || strpbrk(settings->field, ":," WHITE_SPACE))
        return error_set(error, EINVAL,
                         "--plot takes one of EVENT.FIELD, FIELD and duration, as in read.ret; not "
                         "'%s'",
                         value);
    return check_typography(value, error);
}

static const struct option_spec rows[] = {
    {0, "plot", "EVENT.FIELD|duration", "draw a number over time, with its histogram",
     OPTION_CALLBACK, 0, .parse = parse_plot},
};

const struct view_type plot_view_type = {OPTION_GROUP_OF(struct plot_settings, "Totals", rows),
                                         request_plot, open_plot};
