/* The parts of URLs. */
#ifndef HUDIC_STORAGE_URL_H
#define HUDIC_STORAGE_URL_H

#include "base/text.h"

/* The length of the scheme, if `location` starts with one and "://"; otherwise 0. */
size_t hudic_url_scheme_size(const char *location);

/* Appends `text` with its %XX escapes undone. A stray `%` stays, and so does %00. */
void hudic_url_decode(hudic_buffer *out, hudic_bytes text);

#endif
