/* The values of a leaf as Parquet stores them, and their plain encoding. */
#ifndef HUDIC_FORMAT_PARQUET_WRITE_VALUES_H
#define HUDIC_FORMAT_PARQUET_WRITE_VALUES_H

#include "column/column.h"
#include "format/parquet/write/levels.h"
#include "format/parquet/write/schema.h"

/* Whether the column is already its values as they are stored, so that it needs no gathering. */
bool hudic_pq_write_is_as_stored(const hudic_pq_write_leaf *leaf, const hudic_column *column);

/* The values that `levels` define, without nulls, each of the leaf's stored width. The caller
 * releases `out`, also after a failure. */
hudic_status hudic_pq_write_values_gather(hudic_context *ctx, const hudic_pq_write_leaf *leaf,
                                          const hudic_column *column,
                                          const hudic_pq_write_levels *levels, hudic_column *out,
                                          hudic_error *err);

size_t hudic_pq_write_plain_size(const hudic_pq_write_leaf *leaf, const hudic_column *values);
void hudic_pq_write_append_plain(hudic_buffer *page, const hudic_pq_write_leaf *leaf,
                                 const hudic_column *values);

#endif
