/* A superset of some keys, in a fixed amount of memory: a Bloom filter that has all the bits of a
 * key in one word. The more keys it is given, the more others it has too. Many threads may add at
 * once, and later test at once. */
#ifndef HUDIC_COLUMN_KEY_FILTER_H
#define HUDIC_COLUMN_KEY_FILTER_H

#include <stdatomic.h>

#include "column/column.h"

typedef struct {
    _Atomic uint64_t *words;
    size_t count;
} hudic_key_filter;

/* It takes at most `size` bytes, and no more than `max_keys` need. */
hudic_status hudic_key_filter_init(hudic_context *ctx, size_t size, uint64_t max_keys,
                                   hudic_key_filter *out, hudic_error *err);
/* Accepts a zeroed filter, and leaves it zeroed. */
void hudic_key_filter_release(hudic_key_filter *filter);

/* `keys` is text or binary. Unless `marks` is NULL, it adds only those whose marks are 1. */
void hudic_key_filter_add(hudic_key_filter *filter, const hudic_column *keys, const uint8_t *marks);
/* Sets `marks` to 1 for each key that the filter has, and to 0 for the others. */
void hudic_key_filter_mark(const hudic_key_filter *filter, const hudic_column *keys,
                           uint8_t *marks);

/* About the share of other keys that it has, once it has been given `keys`. */
double hudic_key_filter_false_positive_rate(const hudic_key_filter *filter, uint64_t keys);

#endif
