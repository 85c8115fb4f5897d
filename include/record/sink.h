/* Where a source puts its records. Embed it in the struct that takes them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "record/record.h"

struct record_sink {
    /* The record is valid only during the call. */
    void (*accept)(struct record_sink *sink, const struct record *record);
};
