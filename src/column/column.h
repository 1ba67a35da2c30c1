/* Columns: Arrow's layout, except that validity and booleans take a byte a row until they are
 * exported, and that nothing has an offset. A batch is a struct column.
 *
 * A column is built by appending. Its buffers are counted allocations followed by HUDIC_PADDING
 * bytes, and may be shared once it is complete; a shared column must not be appended to.
 *
 * In a null row a fixed-width value is zero, text and lists are empty, and the members of a struct
 * are null. After a failed append, a column can only be released. */
#ifndef HUDIC_COLUMN_COLUMN_H
#define HUDIC_COLUMN_COLUMN_H

#include "base/cursor.h"
#include "column/field.h"

typedef struct hudic_column {
    const hudic_field *field;
    size_t length;
    uint8_t *valid;                /* 0 or 1 for each row; NULL: no row is null */
    uint8_t *values;               /* fixed-width values, or the bytes of text and binary */
    int32_t *offsets;              /* `length + 1`, from 0, for text, binary, lists and maps */
    struct hudic_column *children; /* `field->child_count` of them */
} hudic_column;

/* Rows `first + rows[i]` of a file or block, ascending without repeats. With `rows` NULL, the
 * `count` rows from `first` on. */
typedef struct {
    uint64_t first;
    const uint32_t *rows;
    size_t count;
} hudic_selection;

/* The rows `first + rows[i]`, without the list if they are consecutive. */
static inline hudic_selection hudic_selection_of(uint64_t first, const uint32_t *rows,
                                                 size_t count) {
    if (rows && count && rows[count - 1] - rows[0] == count - 1)
        return (hudic_selection){first + rows[0], NULL, count};
    return (hudic_selection){first, rows, count};
}

/* An empty column. Buffers, `offsets` too, come with the first reserve or append. */
hudic_status hudic_column_init(hudic_context *ctx, const hudic_field *field, hudic_column *out,
                               hudic_error *err);
/* A batch of `length` rows whose columns are all still zeroed. Such columns stand for those that
 * are not needed: a batch that has some can be released, measured and passed to hudic_batch_keep().
 */
hudic_status hudic_batch_init(hudic_context *ctx, const hudic_field *schema, size_t length,
                              hudic_column *out, hudic_error *err);
hudic_status hudic_batch_keep(hudic_context *ctx, hudic_column *batch, const uint32_t *rows,
                              size_t count, hudic_error *err);
/* Accepts a zeroed or half-built column, and leaves it zeroed. It reads `field`. */
void hudic_column_release(hudic_column *column);
/* Makes `out` a second reference to the same buffers, without copying them. */
hudic_status hudic_column_share(hudic_context *ctx, const hudic_column *column, hudic_column *out,
                                hudic_error *err);

/* Reserves `rows` more rows in `values` (if fixed-width), `offsets`, and `valid` (if it exists),
 * where they are marked valid. Children are not touched. The caller adds to `length`. */
hudic_status hudic_column_reserve(hudic_context *ctx, hudic_column *column, size_t rows,
                                  hudic_error *err);
/* Reserves `total` bytes of text or binary in all. Past 2 GiB it is HUDIC_TOO_LARGE, which tells
 * the caller to try fewer rows. */
hudic_status hudic_column_reserve_bytes(hudic_context *ctx, hudic_column *column, size_t total,
                                        hudic_error *err);
/* Makes `valid` exist, with the rows so far and `rows` more marked valid. Call it before marking
 * the first null of the rows being appended; it does nothing if `valid` exists. */
hudic_status hudic_column_allow_nulls(hudic_context *ctx, hudic_column *column, size_t rows,
                                      hudic_error *err);

hudic_status hudic_column_append_nulls(hudic_context *ctx, hudic_column *column, size_t count,
                                       hudic_error *err);
/* One value of a flat column: text, binary, or the bytes of a fixed-width value. */
hudic_status hudic_column_append_value(hudic_context *ctx, hudic_column *column, const void *value,
                                       size_t size, hudic_error *err);
/* Rows of a column of the same type. */
hudic_status hudic_column_append_range(hudic_context *ctx, hudic_column *column,
                                       const hudic_column *from, size_t first, size_t count,
                                       hudic_error *err);
/* `rows` may be in any order and may repeat. */
hudic_status hudic_column_append_rows(hudic_context *ctx, hudic_column *column,
                                      const hudic_column *from, const uint32_t *rows, size_t count,
                                      hudic_error *err);

/* A row of one of several columns. */
typedef struct {
    uint32_t source, row;
} hudic_ref;
#define HUDIC_NULL_SOURCE UINT32_MAX /* refers to a null */

/* `sources` that no reference names may be NULL. */
hudic_status hudic_column_append_refs(hudic_context *ctx, hudic_column *column,
                                      const hudic_column *const *sources, size_t source_count,
                                      const hudic_ref *refs, size_t count, hudic_error *err);

/* Replaces the column with the given rows of it. */
hudic_status hudic_column_keep(hudic_context *ctx, hudic_column *column, const uint32_t *rows,
                               size_t count, hudic_error *err);

/* The bytes that its rows take. */
size_t hudic_column_size(const hudic_column *column);

/* Rejects, as HUDIC_CORRUPT, values that Arrow does not allow: text that is not UTF-8, decimals
 * beyond their precision, times beyond a day, null map keys. */
hudic_status hudic_column_check(const hudic_column *column, hudic_error *err);

static inline bool hudic_column_is_null(const hudic_column *column, size_t row) {
    return column->valid && !column->valid[row];
}

/* The value of a text or binary column. */
static inline hudic_bytes hudic_column_bytes(const hudic_column *column, size_t row) {
    int32_t start = column->offsets[row];
    return (hudic_bytes){column->values + start, (size_t)(column->offsets[row + 1] - start)};
}

static inline const hudic_column *hudic_column_at_path(const hudic_column *batch,
                                                       const hudic_path *path) {
    for (size_t i = 0; i < path->depth; i++)
        batch = &batch->children[path->steps[i]];
    return batch;
}

/* Writes the numbers of the nonzero bytes of `marks` to `rows`, which has room for `count`. */
size_t hudic_marked_rows(const uint8_t *marks, size_t count, uint32_t *rows);
/* The same for those of `values` that are not `value`. */
size_t hudic_unequal_rows(const uint32_t *values, size_t count, uint32_t value, uint32_t *rows);
/* Keeps those of `rows` whose byte of `marks` is 1, and returns how many they are. */
size_t hudic_keep_marked(uint32_t *rows, size_t count, const uint8_t *marks);

#endif
