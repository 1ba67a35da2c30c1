/* A merge reads an Avro block twice: for its ordering values, and for the records that win. If the
 * second read wants only a few columns, the first decodes those too and keeps them here, so that
 * the block is fetched and walked once. Whatever the cache lacks is read from the file.
 *
 * One thread fills a cache, between start and stop. At other times it is only read. */
#ifndef HUDIC_READER_SOURCE_COLUMN_CACHE_H
#define HUDIC_READER_SOURCE_COLUMN_CACHE_H

#include "reader/source/source.h"

/* Gives the source an empty cache, if it is of a kind that gains by one. */
hudic_status hudic_column_cache_attach(hudic_arena *arena, hudic_row_source *source,
                                       hudic_error *err);
void hudic_column_cache_close(hudic_row_source *source);

/* While `budget` has room, reads that go through the block's rows in order fill its cache. */
void hudic_column_cache_start(const hudic_row_source *source, hudic_context *budget);
void hudic_column_cache_stop(const hudic_row_source *source);

/* Whether it has the selected rows of all the stored columns in `mask`. */
bool hudic_column_cache_holds(const hudic_row_source *source, const hudic_selection *selection,
                              const uint8_t *mask);

/* The format's `read`, through the cache. `columns` are those of a batch, and have no rows yet. */
hudic_status hudic_column_cache_read(hudic_context *ctx, hudic_row_cursor *cursor,
                                     hudic_decode_scratch *scratch,
                                     const hudic_selection *selection, const uint8_t *mask,
                                     hudic_column *columns, hudic_error *err);

#endif
