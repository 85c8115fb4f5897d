/* The BPF object. It is one unit, since the programs share inlined code and maps. */
#include "exit.h"
#include "functions.h"
#include "gaps.h"
#include "requests.h"
#include "tasks.h"
#include "touch.h"

const char licence_text[] SEC("license") = PROGRAM_LICENCE;
