/* Live, --top takes the terminal from the first tick on. It ends with the whole trace's tables. */
#include "view/top.h"

#include <ctype.h>
#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "view/registry.h"

#define PERIOD NS_PER_SECOND

enum {
    CLOSING_LINES = 35
};

struct top {
    struct view view;
    struct writer *writer;
    struct top_tables tables;
    struct top_layout layout;
    FILE *terminal; /* NULL in a replay */
    SCREEN *screen;
    uint64_t period_start, latest;
    bool has_quit;
};

static struct top *top_of(struct view *view)
{
    return CONTAINER_OF(view, struct top, view);
}

static void note_time(struct top *top, uint64_t time)
{
    if (!top->period_start)
        top->period_start = time;
    top->latest = MAX(top->latest, time);
}

static void take_item(struct view *view, const struct item *item)
{
    if (item->kind != ITEM_TASK)
        note_time(top_of(view), item->time);
    top_tables_add(&top_of(view)->tables, item);
}

static void put_line(int row, const char *line, attr_t style)
{
    mvaddnstr(row, 0, line, COLS);
    mvchgat(row, 0, -1, style, 0, NULL);
}

static void paint(struct top *top)
{
    SCOPED(text_free) struct text text = {0};
    int row = 0;

    top->layout.lines = (size_t)MAX(LINES - 1, 0);
    top_tables_print(&top->tables, top->layout, &text);
    erase();
    for (char *rest = (char *)text_string(&text); rest && row < LINES; row++) {
        const char *line = strsep(&rest, "\n");

        put_line(row, line,
                 row == 0                        ? A_BOLD
                 : isalpha((unsigned char)*line) ? A_REVERSE
                                                 : A_NORMAL);
    }
    move(LINES - 1, 0);
    clrtoeol();
    put_line(LINES - 1, "sort: r rate  e errors  t time  n name    a all/last second    q quit",
             A_DIM);
    redrawwin(stdscr); /* The command may have written over it. */
    refresh();
}

/* Each returns whether the screen must be painted again. */
static bool take_keys(struct top *top)
{
    static const char order_keys[] = "retn";
    bool any = false;

    for (int key; (key = getch()) != ERR; any = true) {
        const char *order = key > 0 && key < 128 ? strchr(order_keys, tolower(key)) : NULL;

        if (order)
            top->layout.order = (enum top_order)(order - order_keys);
        else if (key == 'a')
            top->layout.period = top->layout.period == TOP_WHOLE ? TOP_LATEST : TOP_WHOLE;
        top->has_quit |= key == 'q' || key == 'Q';
    }
    return any;
}

static bool follow_size(const struct top *top)
{
    struct winsize size;

    return ioctl(fileno(top->terminal), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
           is_term_resized(size.ws_row, size.ws_col) && resizeterm(size.ws_row, size.ws_col) == OK;
}

static void turn(struct top *top)
{
    top_tables_turn(&top->tables, top->latest - top->period_start);
    top->period_start = top->latest;
}

static bool update(struct view *view, uint64_t now)
{
    struct top *top = top_of(view);

    if (!top->terminal || top->has_quit)
        return !top->has_quit;
    note_time(top, now);

    /* The first tick takes the screen, so that what was said at start-up stays readable. */
    bool is_due = isendwin();

    if (top->latest - top->period_start >= PERIOD) {
        turn(top);
        is_due = true;
    }
    if (isendwin()) {
        refresh();
        cbreak();
        noecho();
        curs_set(0);
    }
    is_due |= follow_size(top);
    is_due |= take_keys(top);
    if (is_due)
        paint(top);
    return !top->has_quit;
}

static int print_whole(struct view *view, const struct stream *stream UNUSED,
                       struct error *error UNUSED)
{
    struct top *top = top_of(view);

    if (top->screen && !isendwin())
        endwin();
    turn(top);
    top_tables_print(&top->tables, (struct top_layout){TOP_WHOLE, top->layout.order, CLOSING_LINES},
                     writer_text(top->writer));
    return 0;
}

static void free_top(struct view *view)
{
    AUTO_FREE struct top *top = top_of(view);

    if (top->screen && !isendwin())
        endwin();
    if (top->screen)
        delscreen(top->screen);
    if (top->terminal)
        fclose(top->terminal);
    top_tables_free(&top->tables);
}

static int open_screen(struct top *top, struct error *error)
{
    const char *type = getenv("TERM");

    top->terminal = fopen("/dev/tty", "r+e");
    if (!top->terminal)
        return error_set(error, ENOTTY, "--top needs a terminal; -s prints totals without one");
    setlocale(LC_CTYPE, "");
    if (type && strcmp(type, "dumb") != 0)
        top->screen = newterm(NULL, top->terminal, top->terminal);
    if (!top->screen)
        return error_set(error, ENOTTY,
                         "--top cannot draw on a terminal of type '%s'; set TERM, or use -s",
                         type ? type : "");
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    endwin();
    return 0;
}

static struct view *open_top(UNUSED const void *settings, const struct view_context *context,
                             struct error *error)
{
    if (context->json)
        return error_null(error, EINVAL, "--top is for a terminal; -s gives totals as JSON");

    struct top *top = xcalloc(1, sizeof(*top));

    top->view =
        (struct view){{.totals_suffice = true}, take_item, update, print_whole, .free = free_top};
    top->writer = context->output;
    top->layout.period = TOP_LATEST;
    if (context->is_live && open_screen(top, error) < 0) {
        free_top(&top->view);
        return NULL;
    }
    return &top->view;
}

static int request_top(const void *is_wanted, struct view_request *request,
                       UNUSED struct error *error)
{
    if (*(const bool *)is_wanted)
        *request = (struct view_request){"--top", .lines = LINES_REPLACED, .takes_screen = true};
    return 0;
}

static const struct option_spec rows[] = {
    {0, "top", NULL, "show a live table of the busiest processes and syscalls", OPTION_FLAG,
     .offset = 0},
};

const struct view_type top_view_type = {OPTION_GROUP_OF(bool, "Totals", rows), request_top,
                                        open_top};
