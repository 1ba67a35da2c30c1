/* The fast loops for a record's own fields of the usual flat types, optional or not. Each takes the
 * leading datums whose value is of the usual form, and stops before any other, or at damage. The
 * rest is for decode.c, which alone judges the data. */
#ifndef HUDIC_FORMAT_AVRO_FLAT_H
#define HUDIC_FORMAT_AVRO_FLAT_H

#include "format/avro/node.h"

/* Moves cursors past the field, and returns how many. */
size_t hudic_avro_skip_flat(const hudic_avro_node *field, hudic_cursor *datums, size_t count);

/* Writes the field's values after the rows of `out`, which has room for `count` more, and returns
 * how many. Text is taken as far as its bytes fit the column's capacity. It sets `present` to 0 for
 * a null and else to 1, and leaves the column's length and validity to the caller. */
size_t hudic_avro_decode_flat(const hudic_avro_node *field, hudic_cursor *datums, size_t count,
                              uint8_t *present, hudic_column *out);

#endif
