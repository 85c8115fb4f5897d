/*
 * The one renderer of tables. As text it aligns the columns, and fits them to a terminal. As JSON
 * Lines each row is an object.
 */
#pragma once

#include "view/registry.h"

enum cell_kind {
    CELL_NUMBER,
    CELL_TEXT,    /* it loses its middle if the terminal is too narrow */
    CELL_WRAPPED, /* it goes on in further lines; for the last column */
};

/* Without a title it is only for JSON, and without a key only for text or for sheet_cell(). */
struct sheet_column {
    const char *title, *key;
    enum cell_kind kind;
    size_t width; /* the least */
};

/* Zero the rest after `json`, and so have no limits. */
struct sheet {
    struct text *output;
    bool json;
    size_t width, height;
    bool keeps_all_rows; /* if they scroll the sentences off the screen, those are repeated */

    struct sheet_table *tables;
    size_t table_count;
    struct text sentences;
    size_t notes, column;
};

/* What every view that prints tables at the end begins with. */
struct table_view {
    struct view view;
    struct writer *writer;
    bool json, has_header;
    uint64_t lost, first_loss;
};

struct table_view table_view_of(const struct view_context *context, struct view view);
/* Takes any item. */
static inline void table_view_note_loss(struct table_view *self, const struct item *item)
{
    if (item->kind != ITEM_LOST)
        return;
    self->first_loss = self->lost ? self->first_loss : item->time;
    self->lost += RECORD_AS(lost, item->record)->count;
}

/* A sheet of the size of the view's terminal, if it has one. It begins with any loss. */
struct sheet sheet_open(const struct table_view *view, const struct stream *stream);
/* Prints the tables, and frees them. */
void sheet_close(struct sheet *sheet);

/* A sentence above the tables. The caller escapes what was traced. */
void sheet_note(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);

/* `type` is that of its objects, and `title` may be NULL. A table without rows is left out. */
void sheet_add_table(struct sheet *sheet, const char *type, const char *title,
                     const struct sheet_column *columns, size_t count);
/* Shows the heading of the latest table even if it stays empty. */
void sheet_keep_table(struct sheet *sheet);

/* Each of these fills the next cell; after a row's last, sheet_end_row() follows. */
void sheet_add_count(struct sheet *sheet, uint64_t count);
void sheet_add_time(struct sheet *sheet, uint64_t nanoseconds);
void sheet_add_bytes(struct sheet *sheet, const void *bytes, size_t length);
void sheet_add_blank(struct sheet *sheet);
/* Where the caller puts escaped text; or in JSON, any keys with their values. */
struct text *sheet_cell(struct sheet *sheet);

/* A CHUNK_FRAMES or NULL, after the last cell: lines under the row, or the value of `key`. */
void sheet_add_stack(struct sheet *sheet, const char *key, const char *caption,
                     const struct chunk *frames);
void sheet_end_row(struct sheet *sheet);
