/* The operations that a file format gives the reader. A format can hold base files, log blocks or
 * both. To add one, define a hudic_source_format in a new file of this folder, and list it in
 * `formats` in source.c. Planning rejects the base files that it does not know to be readable, so
 * also allow the format in plan/planner.c and table/file_name.c.
 *
 * A format deals in its own columns and types. Matching those with the table's, casting, filling
 * in absent columns and naming the file in errors are done for it in source.c. */
#ifndef HUDIC_READER_SOURCE_FORMAT_H
#define HUDIC_READER_SOURCE_FORMAT_H

#include "reader/source/source.h"

/* Estimates in bytes, for sizing batches and budgeting memory. */
typedef struct {
    uint64_t stored;  /* in the file */
    uint64_t decoded; /* of all rows, once they are read */
    uint64_t cursor;  /* held by one cursor */
} hudic_source_sizes;

/* Where rows lie in the file, for prefetching from a remote store. All of this is only a hint. */
typedef struct {
    /* All the rows, without the metadata that describes them. */
    hudic_range (*data)(const hudic_row_source *source);
    /* Appends the hudic_range items that a cursor reads for `rows`, which ascend, if it already has
     * what it needs for the rows before `reached`. */
    void (*needed)(const hudic_row_source *source, size_t stored_column, uint64_t reached,
                   const hudic_row_range *rows, size_t count, hudic_buffer *ranges);
    /* Appends the ranges that hold no row outside `rows`. */
    void (*enclosed)(const hudic_row_source *source, size_t stored_column, hudic_row_range rows,
                     hudic_buffer *ranges);
    /* Optional. Prefetches the indexes that lead to those ranges, unless they exceed `max_bytes`.
     */
    void (*prefetch_indexes)(const hudic_row_source *source, bool with_statistics,
                             uint64_t max_bytes);
} hudic_source_ranges;

struct hudic_source_format {
    const char *extension;       /* of its base files; NULL if it has none */
    hudic_block_type block_type; /* of its log blocks; HUDIC_BLOCK_COMMAND if it has none */
    bool is_columnar;            /* columns are stored apart, and a few bytes can hold many rows */
    bool is_converted;           /* its values have been cast and checked already */
    bool resolves_as_avro;       /* casts and absent columns follow Avro's schema resolution */

    /* ---- Required ---- */

    /* Sets the source's `state`, `stored` and `rows`, from the bytes in `content`. */
    hudic_status (*open)(hudic_row_source *source, hudic_range content, hudic_error *err);
    /* Also called after `open` has failed. */
    void (*close)(hudic_row_source *source);
    /* For each reader column `i` in `mask`, appends the selected rows of `stored_columns[i]` to
     * `columns[i]`, which has the stored type. Neither the mask nor the selection is empty. */
    hudic_status (*read)(hudic_context *ctx, hudic_row_cursor *cursor,
                         hudic_decode_scratch *scratch, const hudic_selection *selection,
                         const uint8_t *mask, hudic_column *columns, hudic_error *err);
    /* For the reader columns in `mask`, or for all of them if it is NULL. */
    hudic_source_sizes (*estimate)(const hudic_row_source *source, const uint8_t *mask);

    /* ---- Optional ---- */

    /* Called after `open`. If another source of the format has an equal schema, makes `stored` that
     * one's. A format that caches its schemas has no need of it. */
    void (*share_schema)(hudic_row_source *source, const hudic_row_source *other);
    /* The memory that `state` holds, if that can be much. */
    size_t (*held_bytes)(const hudic_row_source *source);
    /* Releases the `state` that `read` or `test` has left in a cursor. */
    void (*close_cursor)(hudic_row_cursor *cursor);
    /* Whether `read` has just found a reader column to be valid text. */
    bool (*read_valid_text)(const hudic_row_cursor *cursor, size_t column);
    /* Tests the selected values of one reader column without building its rows. */
    hudic_status (*test)(hudic_row_cursor *cursor, hudic_decode_scratch *scratch,
                         const hudic_selection *selection, size_t column,
                         const hudic_value_test *test, uint8_t *passes, hudic_error *err);
    /* Reads one reader column as a dictionary, or leaves `out` zeroed if it is not stored so. */
    hudic_status (*read_dictionary)(hudic_row_cursor *cursor, hudic_decode_scratch *scratch,
                                    const hudic_selection *selection, size_t column,
                                    hudic_column *out, hudic_error *err);
    /* The statistics of the flat field at `path` in the stored schema: by page, or the coarser ones
     * that the footer has. */
    hudic_status (*zone_map)(const hudic_row_source *source, const hudic_path *path, bool by_page,
                             hudic_zone_map *out, hudic_error *err);
    /* Rules out the rows that surely have none of these record keys. */
    hudic_status (*locate_keys)(const hudic_row_source *source, const hudic_column *keys,
                                hudic_key_zones *out, hudic_error *err);
    /* See hudic_row_source_cache_pages(). */
    void (*cache_pages)(const hudic_row_source *source, size_t stored_column,
                        hudic_context *budget);
    /* The writer's Avro schema as text, for a format whose own schema is not Avro. */
    hudic_status (*avro_schema)(const hudic_row_source *source, hudic_buffer *out, bool *found,
                                hudic_error *err);
    /* What the file records of Spark's legacy calendar. Without it, Avro's rebase option holds. */
    hudic_status (*calendar)(const hudic_row_source *source, hudic_parquet_calendar *out,
                             hudic_error *err);
    /* Hints at what `open` will read first of a base file. */
    void (*prefetch_footer)(hudic_file *file, uint64_t offset, uint64_t size);
    const hudic_source_ranges *ranges;
};

extern const hudic_source_format hudic_parquet_source, hudic_avro_block_source, hudic_hfile_source;

const hudic_source_format *hudic_base_file_format(const char *path);

/* What a value is taken to need where the file does not say. */
#define HUDIC_GUESSED_VALUE_BYTES 16

/* An estimate for a format that stores whole rows and records no sizes. */
hudic_source_sizes hudic_row_source_guess_sizes(const hudic_row_source *source,
                                                const uint8_t *mask);

#endif
