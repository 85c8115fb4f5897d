/* Holds records until all earlier ones have come, and then passes them on in time order. */
#pragma once

#include "record/stage.h"

/*
 * A stage that copies what it accepts. Its tick passes on, in order, the records before `now`, and
 * its finish passes on the rest. Records of equal time keep their order. Owns `next`.
 */
struct stage *sorter_new(struct stage *next);
