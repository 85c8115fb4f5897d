/* What each key does. */
#include "view/top.h"

#include <ctype.h>
#include <curses.h>

enum {
    ESCAPE = 27,
    RUBOUT = 127,
    LONGEST_SEARCH = 200,
};

static bool is_enter(int key)
{
    return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static void go_to_top(struct top_layout *layout)
{
    layout->cursor = 0;
    label_hold(&layout->key, NULL);
}

static void type(struct top_choices *choices, int key)
{
    struct text *search = &choices->search;

    if (key == KEY_BACKSPACE || key == RUBOUT || key == '\b') {
        while (search->length && (search->data[--search->length] & 0xc0) == 0x80)
            continue;
    } else if (key == ESCAPE) {
        search->length = 0;
    } else if (key >= ' ' && key <= UINT8_MAX && search->length < LONGEST_SEARCH) {
        text_add_char(search, (char)key);
    }
    choices->is_typing = key != ESCAPE && !is_enter(key);
    choices->layout.search = search->length ? text_string(search) : NULL;
    go_to_top(&choices->layout);
}

/* In rows, and downwards; 0 for another key. */
static int64_t movement(int key)
{
    int64_t page = MAX(LINES - 5, 1);

    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -page;
    case KEY_NPAGE:
        return page;
    default:
        return key == KEY_HOME ? INT32_MIN : key == KEY_END ? INT32_MAX : 0;
    }
}

/* Or -1. */
static int page_after(enum top_page page, int key)
{
    if (key == '\t' || key == KEY_RIGHT)
        return ((int)page + 1) % PAGES;
    if (key == KEY_BTAB || key == KEY_LEFT)
        return ((int)page + PAGES - 1) % PAGES;
    return key >= '1' && key < '1' + PAGES ? key - '1' : -1;
}

static void take_key_for_tables(struct top_choices *choices, int key)
{
    static const char order_keys[] = "retbn";
    struct top_layout *layout = &choices->layout;
    const char *order = key > 0 && key < RUBOUT ? strchr(order_keys, key) : NULL;

    if (order) {
        layout->order = (enum ledger_order)(order - order_keys);
        go_to_top(layout);
    } else if (key == 'a') {
        layout->period = layout->period == PERIOD_WHOLE ? PERIOD_LATEST : PERIOD_WHOLE;
    } else if (key == '/' || key == ESCAPE) {
        type(choices, ESCAPE);
        choices->is_typing = key == '/';
    } else if (movement(key)) {
        layout->cursor = (size_t)MAX((int64_t)layout->cursor + movement(key), 0);
        label_hold(&layout->key, NULL);
    } else if (is_enter(key) && layout->cursor_key) {
        label_hold(&choices->followed, layout->cursor_key);
        label_hold(&layout->key, layout->cursor_key);
        choices->lines.length = choices->lines_back = 0;
        choices->is_paused = false;
    }
}

void top_take_key(struct top_choices *choices, int key)
{
    int page = page_after(choices->layout.page, key);

    if (choices->is_typing)
        return type(choices, key);
    key = key < RUBOUT ? tolower(key) : key;
    if (key == 'q') {
        choices->has_quit = true;
    } else if (key == ' ' || key == 'p') {
        choices->is_paused = !choices->is_paused;
        choices->lines_back = 0;
    } else if (page >= 0) {
        choices->layout.page = (enum top_page)page;
        label_hold(&choices->followed, NULL);
        type(choices, ESCAPE);
    } else if (!choices->followed) {
        take_key_for_tables(choices, key);
    } else if (key == ESCAPE || is_enter(key)) {
        label_hold(&choices->followed, NULL);
    } else if (movement(key)) {
        choices->lines_back = (size_t)MAX((int64_t)choices->lines_back - movement(key), 0);
        choices->is_paused |= choices->lines_back > 0;
    }
}
