/* Turns settings as they were typed into settings that a session can run. */
#pragma once

#include "session/session.h"

/* Refuses options that contradict each other, fills in defaults, and resolves every name. */
int session_settings_settle(struct session_settings *settings, struct error *error);
