#pragma once

/* `trace record ...`, with argv[0] being "record". Returns the exit status. */
int trace_record_run(int argc, char **argv);
