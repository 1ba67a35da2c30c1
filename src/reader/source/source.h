/* A row source is a base file or a log block, read as rows of the reader's schema. It hides the
 * file's format (see format.h), and the schema that the table had when the file was written.
 *
 * The base of a bootstrapped slice is its source file, with the skeleton file as a second row
 * source behind it. The two have the same rows, so the skeleton gives the meta columns through the
 * same selections. */
#ifndef HUDIC_READER_SOURCE_SOURCE_H
#define HUDIC_READER_SOURCE_SOURCE_H

#include "format/parquet/bloom.h"
#include "reader/internal.h"

typedef struct hudic_source_format hudic_source_format;

/* Threads share it once it is open. */
typedef struct hudic_row_source {
    const hudic_reader *reader;
    const hudic_slice *slice;
    const hudic_hfile_lookup *hfile_lookup;
    const char *path;
    hudic_file *file;
    const hudic_log_block *block; /* NULL for the base file */
    uint32_t first_id; /* the number of records in the slice's data blocks before this one */
    /* Open already. If set, `path` is in the reader's bootstrap store. */
    struct hudic_row_source *skeleton;
    /* The last earlier block that does not `share_columns`, or NULL. Such blocks form a list. */
    const struct hudic_row_source *last_distinct;

    /* The rest is set by opening, and stays zero for a delete block. */
    const hudic_source_format *format;
    void *state; /* belongs to the format */
    size_t rows;
    const hudic_field *stored; /* the file's own schema */
    const hudic_field *wanted; /* the plan's schema, with the names that it had at that write */
    size_t *stored_columns; /* for each reader column, its index in `stored`, or HUDIC_NO_FIELD */
    const uint8_t *present; /* the reader columns that a partial update sets; NULL for full rows */
    bool shares_columns;    /* the four above are those of an earlier block */
    struct hudic_readahead *readahead;       /* NULL if nothing is prefetched */
    struct hudic_column_cache *column_cache; /* NULL unless it is an Avro block */
} hudic_row_source;

/* Opens a source whose first members are set. Close it also after a failure. */
hudic_status hudic_row_source_open(hudic_arena *arena, hudic_row_source *source, hudic_error *err);
void hudic_row_source_close(hudic_row_source *source);

/* The source that stores a column of the plan: this one, or its skeleton. */
const hudic_row_source *hudic_row_source_of_column(const hudic_row_source *source,
                                                   size_t plan_column);

/* Puts the file, and the block, in front of a failure that is about the source. */
hudic_status hudic_row_source_add_error_context(const hudic_row_source *source, hudic_status status,
                                                hudic_error *err);

/* Makes a column of one row with the value that the partition path gives a column of the plan, and
 * that replaces the values in the file. If there is no such value, `out` is left zeroed. */
hudic_status hudic_row_source_folder_value(hudic_context *ctx, const hudic_row_source *source,
                                           size_t plan_column, hudic_column *out, hudic_error *err);

/* Estimates the bytes that the columns in `mask` take in each decoded row, and in a cursor. */
size_t hudic_row_source_row_bytes(const hudic_row_source *source, const uint8_t *mask);
size_t hudic_row_cursor_bytes(const hudic_row_source *source, const uint8_t *mask);

/* While `budget` is not NULL, decompressed pages of a reader column are cached within it for a
 * second read, if the format has pages. Call it while no cursor is open. */
void hudic_row_source_cache_pages(const hudic_row_source *source, size_t column,
                                  hudic_context *budget);

/* A position in a source, for one thread at a time. Start one zeroed, with `source` set. */
typedef struct hudic_row_cursor {
    const hudic_row_source *source;
    struct hudic_row_cursor *skeleton; /* once a column of the source's skeleton is read */
    void *state;                       /* belongs to the format */
    hudic_column positions;            /* of a block's records, once they are needed */
    struct hudic_readahead_state *readahead_states; /* for each reader column */
} hudic_row_cursor;

/* Accepts NULL. */
void hudic_row_cursor_release(hudic_row_cursor *cursor);

/* Returns the cursor that a task keeps in `*local_state`, moved to `source` if it was on another.
 * The stage closes it with hudic_row_cursor_close(). */
hudic_status hudic_row_cursor_for_task(void **local_state, const hudic_row_source *source,
                                       hudic_row_cursor **out, hudic_error *err);
void hudic_row_cursor_close(void *local_state);

/* Reads the selected rows of those columns in `mask` that `batch` still lacks. A zeroed batch is
 * given the reader's schema first. Release it also after a failure. */
hudic_status hudic_row_cursor_read(hudic_context *ctx, hudic_row_cursor *cursor,
                                   hudic_decode_scratch *scratch, const hudic_selection *selection,
                                   const uint8_t *mask, hudic_column *batch, hudic_error *err);

/* Reads into `batch` those columns of the reader's `dictionary_mask` whose selected rows the source
 * stores as a dictionary. The others stay zeroed. */
hudic_status hudic_row_cursor_read_dictionaries(hudic_row_cursor *cursor,
                                                hudic_decode_scratch *scratch,
                                                const hudic_selection *selection,
                                                hudic_column *batch, hudic_error *err);

/* Tests the selected values of a stored column, if the format has a `test` operation. The test is
 * given values of the table's type. */
hudic_status hudic_row_cursor_test(hudic_row_cursor *cursor, hudic_decode_scratch *scratch,
                                   const hudic_selection *selection, size_t column,
                                   const hudic_value_test *test, uint8_t *passes, hudic_error *err);

#endif
