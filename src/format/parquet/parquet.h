/* Reading Parquet. Columns come in the file's own types, rows are numbered through the whole file,
 * and a "column" is a top-level field with all its leaves. Errors do not name the file. */
#ifndef HUDIC_FORMAT_PARQUET_PARQUET_H
#define HUDIC_FORMAT_PARQUET_PARQUET_H

#include "column/zone_map.h"
#include "format/codec/codec.h"
#include "storage/storage.h"

/* An open file. Threads share it. */
typedef struct hudic_parquet hudic_parquet;

/* Opens the `size` bytes at `offset` of `file`, which must stay open. Only as much of the footer is
 * read as describes the columns: the rest is mostly a Bloom filter. INT96 timestamps are given in
 * `int96_unit`, and declared as nanoseconds. */
hudic_status hudic_parquet_open(hudic_context *ctx, hudic_file *file, uint64_t offset,
                                uint64_t size, hudic_unit int96_unit, hudic_parquet **out,
                                hudic_error *err);
void hudic_parquet_close(hudic_parquet *parquet);

/* If the two have the same schema, frees that of `parquet`, which has not been read yet, and
 * borrows that of `other`. After `other` is closed, it can only be closed too. */
bool hudic_parquet_share_schema(hudic_parquet *parquet, const hudic_parquet *other);
/* The memory that it holds for being open. */
size_t hudic_parquet_held_bytes(const hudic_parquet *parquet);

const hudic_field *hudic_parquet_schema(const hudic_parquet *parquet);
uint64_t hudic_parquet_rows(const hudic_parquet *parquet);

/* Estimates from the footer, for cutting batches and budgeting memory. */
typedef struct {
    uint64_t stored;  /* bytes in the file */
    uint64_t decoded; /* bytes of the whole column once it is read */
    uint64_t cursor;  /* bytes that a cursor holds: a page and the dictionary of each leaf */
} hudic_parquet_sizes;
hudic_parquet_sizes hudic_parquet_column_sizes(const hudic_parquet *parquet, size_t column);

/* Replaces the content of `out` with a value of the footer's key-value metadata. */
hudic_status hudic_parquet_metadata(const hudic_parquet *parquet, const char *key,
                                    hudic_buffer *out, bool *found, hudic_error *err);

/* What the footer says of Spark's legacy calendar. Values are always read as they are stored. */
typedef struct {
    bool has_spark_version;
    bool has_legacy_datetime, has_legacy_int96; /* by a metadata key, or by the writer's version */
    char zone[64];                              /* empty: not recorded */
} hudic_parquet_calendar;

/* Reads the rest of the footer the first time, and then remembers the answer. */
hudic_status hudic_parquet_read_calendar(hudic_parquet *parquet, hudic_parquet_calendar *out,
                                         hudic_error *err);

/* The statistics of the flat field at `path`: by page where there is a page index and `by_page` is
 * set, else by row group. Bounds that cannot be trusted are left unknown. */
hudic_status hudic_parquet_zone_map(hudic_context *ctx, const hudic_parquet *parquet,
                                    const hudic_path *path, bool by_page, hudic_zone_map *out,
                                    hudic_error *err);

/* Caches pages, so that a column that is read twice, to merge and then to output, is decompressed
 * once. While `budget` is set, cursors of `column` add the pages that were costly to decompress, as
 * long as they can allocate from it. Once it is NULL, the next cursor that needs a cached page
 * removes it. Call it while no cursor is open. */
void hudic_parquet_cache_pages(hudic_parquet *parquet, size_t column, hudic_context *budget);

/* A read position in one column, for one thread at a time. Several may read one column at once. */
typedef struct hudic_parquet_cursor hudic_parquet_cursor;

/* Reads nothing yet. */
hudic_status hudic_parquet_cursor_open(hudic_context *ctx, hudic_parquet *parquet, size_t column,
                                       hudic_parquet_cursor **out, hudic_error *err);
void hudic_parquet_cursor_close(hudic_parquet_cursor *cursor);

/* Appends the selected rows to `out`, a column of the file's type. Pages without a selected row are
 * not read. Any rows may be asked for, also after a failure; going forward, or back within the
 * current page, decompresses nothing twice. Values are not put through hudic_column_check(). */
hudic_status hudic_parquet_cursor_read(hudic_parquet_cursor *cursor, hudic_decode_scratch *scratch,
                                       const hudic_selection *selection, hudic_column *out,
                                       hudic_error *err);

/* Whether the rows that the last read appended are text that is known to be UTF-8. */
bool hudic_parquet_cursor_read_valid_text(const hudic_parquet_cursor *cursor);

/* Makes `out` the selected rows of a text column as a dictionary (column/dictionary.h) that shares
 * the file's. It stays zeroed unless all their pages use one dictionary, of valid text. Release it
 * also after a failure. */
hudic_status hudic_parquet_cursor_read_dictionary(hudic_parquet_cursor *cursor,
                                                  hudic_decode_scratch *scratch,
                                                  const hudic_selection *selection,
                                                  hudic_column *out, hudic_error *err);

/* Sets a byte of `passes` to 0 or 1 for each row of `values`, which it may change or consume. */
typedef struct {
    hudic_status (*test)(void *state, hudic_column *values, uint8_t *passes, hudic_error *err);
    void *state;
    const void *identity; /* equal for tests that give equal answers */
} hudic_value_test;

/* Sets a byte of `passes` for each selected row. Where pages use a dictionary, the test runs once
 * on the dictionary and a null, and the rows are never built. */
hudic_status hudic_parquet_cursor_test(hudic_parquet_cursor *cursor, hudic_decode_scratch *scratch,
                                       const hudic_selection *selection,
                                       const hudic_value_test *test, uint8_t *passes,
                                       hudic_error *err);

#endif
