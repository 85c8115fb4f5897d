/* Inputs in pages that neither the task nor the kernel has touched, read from their files. */
#pragma once

#include "base/text.h"
#include "record/record.h"

/*
 * Takes a RECORD_CALL_DATA with DATA_OF_RETRY, and makes in `out` a plain one without origins. An
 * input is added only if its bytes are known to be those of the time of the call.
 */
const struct record *read_untouched_inputs(const struct record *retry, struct text *out);
