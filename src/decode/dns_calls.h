/* Finds the DNS messages among a call's values. */
#pragma once

#include "decode/dns.h"
#include "decode/walk.h"

/* For a call that moves data. NULL unless it does so on a UDP or TCP socket, to or from port 53. */
const struct dns_message *dns_find(struct type_walk *walk, const struct value *arguments);
