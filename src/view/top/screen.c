#include "view/top.h"

#include <ctype.h>
#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/alloc.h"

#define PERIOD NS_PER_SECOND

enum {
    CLOSING_LINES = 35
};

struct top {
    struct sink sink;
    struct writer *writer;
    struct top_tables tables;
    struct top_view view;
    FILE *terminal; /* NULL in a replay */
    SCREEN *screen;
    uint64_t period_start, latest;
    bool has_quit;
};

static struct top *top_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct top, sink);
}

static void note_time(struct top *top, uint64_t time)
{
    if (!top->period_start)
        top->period_start = time;
    top->latest = MAX(top->latest, time);
}

static void take_item(struct sink *sink, const struct item *item)
{
    if (item->kind != ITEM_TASK)
        note_time(top_of(sink), item->time);
    top_tables_add(&top_of(sink)->tables, item);
}

static void put_line(int row, const char *line, attr_t style)
{
    mvaddnstr(row, 0, line, COLS);
    mvchgat(row, 0, -1, style, 0, NULL);
}

static void paint(struct top *top)
{
    struct text text = {0};
    int row = 0;

    top->view.lines = (size_t)MAX(LINES - 1, 0);
    top_tables_print(&top->tables, top->view, &text);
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
    text_free(&text);
}

/* Each returns whether the screen must be painted again. */
static bool take_keys(struct top *top)
{
    static const char order_keys[] = "retn";
    bool any = false;

    for (int key; (key = getch()) != ERR; any = true) {
        const char *order = key > 0 && key < 128 ? strchr(order_keys, tolower(key)) : NULL;

        if (order)
            top->view.order = (enum top_order)(order - order_keys);
        else if (key == 'a')
            top->view.period = top->view.period == TOP_WHOLE ? TOP_LATEST : TOP_WHOLE;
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

static bool update(struct sink *sink, uint64_t now)
{
    struct top *top = top_of(sink);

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

static int print_whole(struct sink *sink, const struct stream *stream UNUSED,
                       struct error *error UNUSED)
{
    struct top *top = top_of(sink);

    if (top->screen && !isendwin())
        endwin();
    turn(top);
    top_tables_print(&top->tables, (struct top_view){TOP_WHOLE, top->view.order, CLOSING_LINES},
                     writer_text(top->writer));
    return 0;
}

static void free_top(struct sink *sink)
{
    struct top *top = top_of(sink);

    if (top->screen && !isendwin())
        endwin();
    if (top->screen)
        delscreen(top->screen);
    if (top->terminal)
        fclose(top->terminal);
    top_tables_free(&top->tables);
    free(top);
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

struct sink *top_sink_new(struct writer *writer, bool live, struct error *error)
{
    struct top *top = xcalloc(1, sizeof(*top));

    top->sink = (struct sink){{.totals_suffice = true}, take_item, update, print_whole, free_top};
    top->writer = writer;
    top->view.period = TOP_LATEST;
    if (live && open_screen(top, error) < 0) {
        free_top(&top->sink);
        return NULL;
    }
    return &top->sink;
}
