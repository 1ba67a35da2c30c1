/* Which rule merges a table, as its properties and the user's options decide. */
#ifndef HUDIC_MERGE_SETTINGS_H
#define HUDIC_MERGE_SETTINGS_H

#include "base/arena.h"
#include "base/buffer.h"

/* Whether a key of `hoodie.properties` bears on keys or merging. Only such keys may be copied from
 * a table into options: no read option is ever taken from a table's files. */
bool hudic_is_merge_property(const char *key);

/* Appends members to an open JSON object: the rule, the key fields and the ordering fields. */
hudic_status hudic_merge_describe(hudic_context *ctx, const hudic_options *options,
                                  hudic_buffer *json, hudic_error *err);

#endif
