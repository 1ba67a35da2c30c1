/* Writes a FlatBuffer front to back. A reference may only point forward, so a parent comes first
 * and each child is given the position of the `reference` to it, which it fills in. Positions are
 * from the start of `out`, and mean nothing once that has failed. */
#ifndef HUDIC_FORMAT_IPC_FLATBUFFER_H
#define HUDIC_FORMAT_IPC_FLATBUFFER_H

#include "base/buffer.h"

#define HUDIC_FLAT_ABSENT INT64_MIN
#define HUDIC_FLAT_LATER 0 /* a reference that its child will fill in */
#define HUDIC_FLAT_REFERENCE_SIZE 4

/* Starts an empty `out`, and returns the reference to the root table. */
size_t hudic_flat_begin(hudic_buffer *out);
/* Pads `out` to a multiple of eight bytes. */
void hudic_flat_end(hudic_buffer *out);

/* A table whose fields, in the order of their ids, are integers of any width or references. */
size_t hudic_flat_table(hudic_buffer *out, size_t reference, const int64_t *fields, size_t count);

static inline size_t hudic_flat_field(size_t table, size_t id) {
    return table + 8 + 8 * id;
}

/* Returns the position of the first item. With `items` NULL they are zeroed. */
size_t hudic_flat_vector(hudic_buffer *out, size_t reference, const void *items, size_t count,
                         size_t item_size);
void hudic_flat_string(hudic_buffer *out, size_t reference, const char *text);

#endif
