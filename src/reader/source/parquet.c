/* Parquet base files and log blocks. A source's state is its hudic_parquet, and a cursor's state is
 * an array with a hudic_parquet_cursor for each reader column that it has read. */
#include "format/parquet/bloom.h"
#include "format/parquet/read/ranges.h"
#include "reader/source/format.h"

#define AVRO_SCHEMA_KEY "parquet.avro.schema"
#define MAX_ESTIMATE (UINT64_C(1) << 48) /* so that sums of a footer's claims cannot overflow */

static hudic_status open_source(hudic_row_source *source, hudic_range content, hudic_error *err) {
    const hudic_reader *reader = source->reader;
    hudic_parquet *parquet;
    HUDIC_TRY(hudic_parquet_open(reader->ctx, source->file, content.offset, content.size,
                                 reader->plan->file_settings.int96_unit, &parquet, err));
    source->state = parquet;
    source->stored = hudic_parquet_schema(parquet);
    source->rows = hudic_parquet_rows(parquet);
    return HUDIC_OK;
}

static void close_source(hudic_row_source *source) {
    hudic_parquet_close(source->state);
}

static void share_schema(hudic_row_source *source, const hudic_row_source *other) {
    if (hudic_parquet_share_schema(source->state, other->state)) source->stored = other->stored;
}

static size_t held_bytes(const hudic_row_source *source) {
    return hudic_parquet_held_bytes(source->state);
}

static hudic_status column_cursor(hudic_row_cursor *cursor, size_t column,
                                  hudic_parquet_cursor **out, hudic_error *err) {
    const hudic_row_source *source = cursor->source;
    hudic_context *ctx = source->reader->ctx;
    if (!cursor->state)
        cursor->state = hudic_calloc(ctx, source->reader->schema.child_count, sizeof(void *));
    hudic_parquet_cursor **columns = cursor->state;
    if (!columns) return hudic_no_memory(ctx, err);
    if (!columns[column])
        HUDIC_TRY(hudic_parquet_cursor_open(ctx, source->state, source->stored_columns[column],
                                            &columns[column], err));
    *out = columns[column];
    return HUDIC_OK;
}

static void close_cursor(hudic_row_cursor *cursor) {
    hudic_parquet_cursor **columns = cursor->state;
    for (size_t i = 0; i < cursor->source->reader->schema.child_count; i++)
        hudic_parquet_cursor_close(columns[i]);
    hudic_free(cursor->state);
}

static hudic_status read_rows(hudic_context *ctx, hudic_row_cursor *cursor,
                              hudic_decode_scratch *scratch, const hudic_selection *selection,
                              const uint8_t *mask, hudic_column *columns, hudic_error *err) {
    (void)ctx;
    for (size_t i = 0; i < cursor->source->reader->schema.child_count; i++) {
        if (!mask[i]) continue;
        hudic_parquet_cursor *values = NULL;
        HUDIC_TRY(column_cursor(cursor, i, &values, err));
        HUDIC_TRY(hudic_parquet_cursor_read(values, scratch, selection, &columns[i], err));
    }
    return HUDIC_OK;
}

static bool read_valid_text(const hudic_row_cursor *cursor, size_t column) {
    hudic_parquet_cursor *const *columns = cursor->state;
    return hudic_parquet_cursor_read_valid_text(columns[column]);
}

static hudic_status test_rows(hudic_row_cursor *cursor, hudic_decode_scratch *scratch,
                              const hudic_selection *selection, size_t column,
                              const hudic_value_test *test, uint8_t *passes, hudic_error *err) {
    hudic_parquet_cursor *values = NULL;
    HUDIC_TRY(column_cursor(cursor, column, &values, err));
    return hudic_parquet_cursor_test(values, scratch, selection, test, passes, err);
}

static hudic_status read_dictionary(hudic_row_cursor *cursor, hudic_decode_scratch *scratch,
                                    const hudic_selection *selection, size_t column,
                                    hudic_column *out, hudic_error *err) {
    hudic_parquet_cursor *values = NULL;
    HUDIC_TRY(column_cursor(cursor, column, &values, err));
    return hudic_parquet_cursor_read_dictionary(values, scratch, selection, out, err);
}

static hudic_source_sizes estimate(const hudic_row_source *source, const uint8_t *mask) {
    hudic_source_sizes sum = {0};
    for (size_t i = 0; i < source->reader->schema.child_count; i++) {
        if (mask && !mask[i]) continue;
        hudic_parquet_sizes sizes = {.decoded = source->rows * HUDIC_GUESSED_VALUE_BYTES};
        if (source->stored_columns[i] != HUDIC_NO_FIELD)
            sizes = hudic_parquet_column_sizes(source->state, source->stored_columns[i]);
        sum.stored += HUDIC_MIN(sizes.stored, MAX_ESTIMATE);
        sum.decoded += HUDIC_MIN(sizes.decoded, MAX_ESTIMATE);
        sum.cursor += HUDIC_MIN(sizes.cursor, MAX_ESTIMATE);
    }
    return sum;
}

static hudic_status zone_map(const hudic_row_source *source, const hudic_path *path, bool by_page,
                             hudic_zone_map *out, hudic_error *err) {
    return hudic_parquet_zone_map(source->reader->ctx, source->state, path, by_page, out, err);
}

static hudic_status locate_keys(const hudic_row_source *source, const hudic_column *keys,
                                hudic_key_zones *out, hudic_error *err) {
    return hudic_parquet_locate_keys(source->reader->ctx, source->state, keys,
                                     hudic_store_is_remote(source->reader->plan->store), out, err);
}

static void cache_pages(const hudic_row_source *source, size_t column, hudic_context *budget) {
    hudic_parquet_cache_pages(source->state, column, budget);
}

static hudic_status avro_schema(const hudic_row_source *source, hudic_buffer *out, bool *found,
                                hudic_error *err) {
    return hudic_parquet_metadata(source->state, AVRO_SCHEMA_KEY, out, found, err);
}

static hudic_status calendar(const hudic_row_source *source, hudic_parquet_calendar *out,
                             hudic_error *err) {
    return hudic_parquet_read_calendar(source->state, out, err);
}

static hudic_range data_range(const hudic_row_source *source) {
    return hudic_parquet_data_range(source->state);
}

static void needed_ranges(const hudic_row_source *source, size_t column, uint64_t reached,
                          const hudic_row_range *rows, size_t count, hudic_buffer *ranges) {
    hudic_parquet_needed_ranges(source->state, column, reached, rows, count, ranges);
}

static void enclosed_ranges(const hudic_row_source *source, size_t column, hudic_row_range rows,
                            hudic_buffer *ranges) {
    hudic_parquet_enclosed_ranges(source->state, column, rows, ranges);
}

static void prefetch_indexes(const hudic_row_source *source, bool with_statistics,
                             uint64_t max_bytes) {
    hudic_parquet_prefetch_indexes(source->state, with_statistics, max_bytes);
}

static const hudic_source_ranges ranges = {.data = data_range,
                                           .needed = needed_ranges,
                                           .enclosed = enclosed_ranges,
                                           .prefetch_indexes = prefetch_indexes};

const hudic_source_format hudic_parquet_source = {
    .extension = ".parquet",
    .block_type = HUDIC_BLOCK_PARQUET,
    .is_columnar = true,
    .open = open_source,
    .close = close_source,
    .read = read_rows,
    .estimate = estimate,
    .share_schema = share_schema,
    .held_bytes = held_bytes,
    .close_cursor = close_cursor,
    .read_valid_text = read_valid_text,
    .test = test_rows,
    .read_dictionary = read_dictionary,
    .zone_map = zone_map,
    .locate_keys = locate_keys,
    .cache_pages = cache_pages,
    .avro_schema = avro_schema,
    .calendar = calendar,
    .prefetch_footer = hudic_parquet_prefetch_end,
    .ranges = &ranges,
};
