/* DNS messages, as text that is safe for a terminal, and as JSON. */
#pragma once

#include "base/text.h"
#include "decode/dns.h"

/* " (dns: A example.com?)", or " (dns: A example.com -> 192.0.2.1)" for a response. */
void format_dns(struct text *text, const struct dns_message *first);

/* The key "dns". */
void json_add_dns(struct text *text, const struct dns_message *first);
