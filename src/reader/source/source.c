#include "reader/source/source.h"

#include <inttypes.h>

#include "column/cast/cast.h"
#include "plan/folder_values.h"
#include "reader/prefetch/readahead.h"
#include "reader/source/column_cache.h"
#include "reader/source/format.h"
#include "reader/source/rebase.h"
#include "reader/source/struct_members.h"
#include "table/schema/resolve.h"

#define MAX_ROWS (UINT32_MAX - 2)
#define MAX_SCHEMAS_COMPARED 16
#define ROW_CURSOR_BYTES ((size_t)512 << 10) /* the read buffer of a row-oriented format */

/* The first is also the format of a base file whose name has none of the extensions. */
static const hudic_source_format *const formats[] = {
    &hudic_parquet_source,
    &hudic_avro_block_source,
    &hudic_hfile_source,
};

static hudic_status explain_missing(const hudic_row_source *source, hudic_error *err) {
    if (!err) return HUDIC_CORRUPT;
    hudic_error cause = *err;
    if (source->skeleton)
        return HUDIC_FAIL(err, HUDIC_CORRUPT, "%s; it is a source file of the table's bootstrap",
                          cause.message);
    return HUDIC_FAIL(err, HUDIC_CORRUPT,
                      "%s; if a clean or a rollback has removed it, open the table again, and "
                      "otherwise restore it",
                      cause.message);
}

hudic_status hudic_row_source_add_error_context(const hudic_row_source *source, hudic_status status,
                                                hudic_error *err) {
    if (status == HUDIC_OK || status == HUDIC_CANCELLED) return status;
    if (status == HUDIC_NOT_FOUND && source->reader->plan->file_settings.may_be_cleaned)
        status = explain_missing(source, err);
    else if (source->block)
        hudic_error_prefix_block(err, source->block->offset);
    const hudic_reader *reader = source->reader;
    return hudic_file_add_error_context(
        status, source->skeleton ? reader->bootstrap_store : reader->plan->store, source->path,
        err);
}

const hudic_row_source *hudic_row_source_of_column(const hudic_row_source *source,
                                                   size_t plan_column) {
    bool is_in_skeleton = source->skeleton && source->reader->plan->has_meta_fields &&
                          plan_column < HUDIC_META_FIELDS;
    return is_in_skeleton ? source->skeleton : source;
}

static bool is_in_skeleton(const hudic_row_source *source, size_t column) {
    return hudic_row_source_of_column(source, source->reader->plan_columns[column]) != source;
}

const hudic_source_format *hudic_base_file_format(const char *path) {
    for (size_t i = 0; i < HUDIC_COUNT_OF(formats); i++)
        if (formats[i]->extension && hudic_text_ends_with(path, formats[i]->extension))
            return formats[i];
    return formats[0];
}

static const hudic_source_format *block_format(const hudic_log_block *block) {
    for (size_t i = 0; i < HUDIC_COUNT_OF(formats); i++)
        if (formats[i]->block_type == block->type) return formats[i];
    return NULL;
}

static hudic_status open_format(hudic_row_source *source, hudic_error *err) {
    const hudic_log_block *block = source->block;
    source->format = block              ? block_format(block)
                     : source->skeleton ? &hudic_parquet_source
                                        : hudic_base_file_format(source->path);
    if (!source->format)
        return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                          "CDC blocks cannot be merged into a table's rows");
    hudic_range content = block ? (hudic_range){block->content_offset, block->content_size}
                                : (hudic_range){0, hudic_file_size(source->file)};
    HUDIC_TRY(source->format->open(source, content, err));
    if (source->rows <= MAX_ROWS) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_TOO_LARGE, "it has more than the limit of %u rows", MAX_ROWS);
}

static const hudic_field *wanted_field(const hudic_row_source *source, size_t column) {
    return &source->wanted->children[source->reader->plan_columns[column]];
}

hudic_status hudic_row_source_folder_value(hudic_context *ctx, const hudic_row_source *source,
                                           size_t plan_column, hudic_column *out,
                                           hudic_error *err) {
    hudic_folder_says says;
    hudic_partition_folder folder = {source->slice->partition, .is_partition = true};
    hudic_status status =
        hudic_folder_value(ctx, source->reader->plan, folder, plan_column, out, &says, err);
    if (status != HUDIC_OK || says == HUDIC_FOLDER_SAYS_NOTHING) hudic_column_release(out);
    return status;
}

/* A column whose value comes from the partition path is not read, and even a partial update has it.
 */
static hudic_status use_folder_values(hudic_context *ctx, hudic_row_source *source,
                                      uint8_t *present, hudic_error *err) {
    const hudic_reader *reader = source->reader;
    for (size_t i = 0; !reader->decodes_all && i < reader->schema.child_count; i++) {
        hudic_column value;
        HUDIC_TRY(hudic_row_source_folder_value(ctx, source, reader->plan_columns[i], &value, err));
        if (!value.field) continue;
        hudic_column_release(&value);
        source->stored_columns[i] = HUDIC_NO_FIELD;
        present[i] = 1;
    }
    return HUDIC_OK;
}

static hudic_status match_columns(hudic_arena *arena, hudic_row_source *source,
                                  hudic_field_finder *finder, hudic_error *err) {
    const hudic_reader *reader = source->reader;
    size_t count = reader->schema.child_count;
    uint8_t *present = hudic_arena_alloc(arena, count, 1);
    uint8_t *taken = hudic_arena_alloc(arena, source->stored->child_count, 1);
    source->stored_columns = hudic_arena_alloc(arena, count, sizeof *source->stored_columns);
    if (!present || !taken || !source->stored_columns) return hudic_no_memory(arena->ctx, err);
    for (size_t i = 0; i < count; i++) {
        if (reader->plan->file_settings.matches_by_position) finder->next = reader->plan_columns[i];
        size_t found = is_in_skeleton(source, i)
                           ? HUDIC_NO_FIELD
                           : hudic_field_finder_find_stored(finder, wanted_field(source, i));
        source->stored_columns[i] = found;
        present[i] = found != HUDIC_NO_FIELD;
        if (!present[i]) continue;
        if (taken[found]++)
            return HUDIC_FAIL(err, HUDIC_UNSUPPORTED, "its column '%s' matches two of the table's",
                              source->stored->children[found].name);
    }
    HUDIC_TRY(use_folder_values(arena->ctx, source, present, err));
    if (source->block && source->block->is_partial && memchr(present, 0, count))
        source->present = present;
    return HUDIC_OK;
}

/* A slice can have thousands of blocks, each with hundreds of columns, and few schemas. */
static bool share_columns(hudic_row_source *source) {
    const hudic_row_source *other = source->last_distinct;
    for (size_t i = 0; other && i < MAX_SCHEMAS_COMPARED; other = other->last_distinct, i++) {
        if (other->format != source->format || other->wanted != source->wanted ||
            other->block->is_partial != source->block->is_partial)
            continue;
        if (source->format->share_schema) source->format->share_schema(source, other);
        if (other->stored != source->stored) continue;
        source->stored_columns = other->stored_columns;
        source->present = other->present;
        return source->shares_columns = true;
    }
    return false;
}

hudic_status hudic_row_source_open(hudic_arena *arena, hudic_row_source *source, hudic_error *err) {
    const hudic_log_block *block = source->block;
    if (block && block->type == HUDIC_BLOCK_DELETE) return HUDIC_OK;
    source->wanted = hudic_plan_schema_at(source->reader->plan,
                                          block ? block->instant : source->slice->base.instant);
    hudic_status status = open_format(source, err);
    hudic_field_finder finder = {.ctx = arena->ctx, .parent = source->stored};
    if (status == HUDIC_OK && !share_columns(source))
        status = match_columns(arena, source, &finder, err);
    hudic_field_finder_release(&finder);
    if (status == HUDIC_OK) status = hudic_members_check(source, err);
    if (status == HUDIC_OK) status = hudic_readahead_attach(arena, source, err);
    if (status == HUDIC_OK) status = hudic_column_cache_attach(arena, source, err);
    return hudic_row_source_add_error_context(source, status, err);
}

void hudic_row_source_close(hudic_row_source *source) {
    hudic_column_cache_close(source);
    if (source->format) source->format->close(source);
    if (source->skeleton) hudic_row_source_close(source->skeleton);
}

hudic_source_sizes hudic_row_source_guess_sizes(const hudic_row_source *source,
                                                const uint8_t *mask) {
    hudic_source_sizes sizes = {.cursor = ROW_CURSOR_BYTES};
    for (size_t i = 0; i < source->reader->schema.child_count; i++)
        if (!mask || mask[i]) sizes.decoded += source->rows * HUDIC_GUESSED_VALUE_BYTES;
    return sizes;
}

static hudic_source_sizes estimate(const hudic_row_source *source, const uint8_t *mask) {
    hudic_source_sizes sizes = source->format->estimate(source, mask);
    if (!source->skeleton) return sizes;
    hudic_source_sizes meta = estimate(source->skeleton, mask);
    /* Each column is absent from one of the two files, whose estimate has a guess for it. */
    uint64_t both = sizes.decoded + meta.decoded;
    sizes.decoded = both - HUDIC_MIN(both, hudic_row_source_guess_sizes(source, mask).decoded);
    sizes.cursor += meta.cursor;
    return sizes;
}

size_t hudic_row_source_row_bytes(const hudic_row_source *source, const uint8_t *mask) {
    return source->rows ? estimate(source, mask).decoded / source->rows + 1 : 1;
}

size_t hudic_row_cursor_bytes(const hudic_row_source *source, const uint8_t *mask) {
    return estimate(source, mask).cursor;
}

void hudic_row_source_cache_pages(const hudic_row_source *source, size_t column,
                                  hudic_context *budget) {
    if (is_in_skeleton(source, column)) source = source->skeleton;
    if (source->format->cache_pages && source->stored_columns[column] != HUDIC_NO_FIELD)
        source->format->cache_pages(source, source->stored_columns[column], budget);
}

void hudic_row_cursor_release(hudic_row_cursor *cursor) {
    if (!cursor) return;
    if (cursor->state) cursor->source->format->close_cursor(cursor);
    if (cursor->skeleton) hudic_row_cursor_close(cursor->skeleton);
    hudic_readahead_leave(cursor);
    hudic_column_release(&cursor->positions);
    *cursor = (hudic_row_cursor){0};
}

hudic_status hudic_row_cursor_for_task(void **local_state, const hudic_row_source *source,
                                       hudic_row_cursor **out, hudic_error *err) {
    if (!*local_state) *local_state = hudic_calloc(source->reader->ctx, 1, sizeof **out);
    *out = *local_state;
    if (!*out) return hudic_no_memory(source->reader->ctx, err);
    if ((*out)->source != source) hudic_row_cursor_release(*out);
    (*out)->source = source;
    return HUDIC_OK;
}

void hudic_row_cursor_close(void *local_state) {
    hudic_row_cursor_release(local_state);
    hudic_free(local_state);
}

static hudic_status skeleton_cursor(hudic_row_cursor *cursor, hudic_row_cursor **out,
                                    hudic_error *err) {
    void *state = cursor->skeleton;
    hudic_status status = hudic_row_cursor_for_task(&state, cursor->source->skeleton, out, err);
    cursor->skeleton = state;
    return status;
}

/* Makes a flat column of one row into `count` rows of that value, by copies that double. */
static hudic_status repeat_row(hudic_context *ctx, hudic_column *column, size_t count,
                               hudic_error *err) {
    if (!count) return hudic_column_keep(ctx, column, &(uint32_t){0}, 0, err);
    if (hudic_column_is_null(column, 0))
        return hudic_column_append_nulls(ctx, column, count - 1, err);
    size_t size =
        column->offsets ? (size_t)column->offsets[1] : hudic_type_width(column->field->type);
    HUDIC_TRY(hudic_column_reserve(ctx, column, count - 1, err));
    if (column->offsets) HUDIC_TRY(hudic_column_reserve_bytes(ctx, column, size * count, err));
    for (size_t done = size; done < size * count; done *= 2)
        memcpy(column->values + done, column->values, HUDIC_MIN(done, size * count - done));
    int32_t *offsets = column->offsets;
    for (size_t row = 2; offsets && row <= count; row++)
        offsets[row] = (int32_t)(row * size);
    column->length = count;
    return HUDIC_OK;
}

/* A column that the source does not store takes the partition path's value, its default or null. */
static hudic_status fill_absent(hudic_context *ctx, const hudic_row_source *source, size_t column,
                                size_t count, hudic_column *out, hudic_error *err) {
    const hudic_reader *reader = source->reader;
    size_t plan_column = reader->plan_columns[column];
    HUDIC_TRY(hudic_row_source_folder_value(ctx, source, plan_column, out, err));
    bool found = out->field != NULL;
    if (!found) {
        HUDIC_TRY(hudic_column_init(ctx, &reader->schema.children[column], out, err));
        HUDIC_TRY(hudic_folder_value_of_absent(ctx, reader->plan, source->slice->partition,
                                               plan_column, out, &found, err));
    }
    out->field = &reader->schema.children[column];
    if (!found)
        return source->format->resolves_as_avro && !(source->block && source->block->is_partial)
                   ? hudic_column_append_default(ctx, out, count, err)
                   : hudic_column_append_nulls(ctx, out, count, err);
    return repeat_row(ctx, out, count, err);
}

static hudic_status cast_to_wanted(hudic_context *ctx, const hudic_row_source *source,
                                   size_t column, hudic_column *values, hudic_error *err) {
    const hudic_field *wanted = wanted_field(source, column);
    hudic_status status = hudic_rebase_column(source, values, err);
    if (status == HUDIC_OK)
        status = hudic_column_cast(ctx, values, wanted, source->format->resolves_as_avro, err);
    HUDIC_TRY_CTX(status, err, "column %s", wanted->name);
    return HUDIC_OK;
}

static hudic_status convert_column(hudic_context *ctx, const hudic_row_cursor *cursor,
                                   size_t column, hudic_column *values, hudic_error *err) {
    const hudic_row_source *source = cursor->source;
    HUDIC_TRY(hudic_column_reserve(ctx, values, 0, err));
    HUDIC_TRY(cast_to_wanted(ctx, source, column, values, err));
    bool is_checked = values->length && values->field->type == HUDIC_TYPE_STRING &&
                      source->format->read_valid_text &&
                      source->format->read_valid_text(cursor, column);
    return is_checked ? HUDIC_OK : hudic_column_check(values, err);
}

/* `missing` marks the columns to read. Those that the source does not store are cleared in it. */
static hudic_status read_columns(hudic_context *ctx, hudic_row_cursor *cursor,
                                 hudic_decode_scratch *scratch, const hudic_selection *selection,
                                 uint8_t *missing, hudic_column *batch, hudic_error *err) {
    const hudic_row_source *source = cursor->source;
    size_t count = batch->field->child_count;
    for (size_t i = 0; i < count; i++) {
        size_t stored = source->stored_columns[i];
        if (!missing[i]) continue;
        missing[i] = stored != HUDIC_NO_FIELD;
        HUDIC_TRY(missing[i]
                      ? hudic_column_init(ctx, &source->stored->children[stored],
                                          &batch->children[i], err)
                      : fill_absent(ctx, source, i, selection->count, &batch->children[i], err));
    }
    if (selection->count && memchr(missing, 1, count))
        HUDIC_TRY(hudic_column_cache_read(ctx, cursor, scratch, selection, missing, batch->children,
                                          err));
    for (size_t i = 0; !source->format->is_converted && i < count; i++)
        if (missing[i]) HUDIC_TRY(convert_column(ctx, cursor, i, &batch->children[i], err));
    return HUDIC_OK;
}

static hudic_status read_skeleton(hudic_context *ctx, hudic_row_cursor *cursor,
                                  hudic_decode_scratch *scratch, const hudic_selection *selection,
                                  const uint8_t *mask, hudic_column *batch, hudic_error *err) {
    hudic_row_cursor *skeleton;
    HUDIC_TRY(skeleton_cursor(cursor, &skeleton, err));
    uint8_t *meta = hudic_alloc(ctx, batch->field->child_count, 1);
    if (!meta) return hudic_no_memory(ctx, err);
    for (size_t i = 0; i < batch->field->child_count; i++)
        meta[i] = mask[i] && is_in_skeleton(cursor->source, i);
    hudic_status status =
        hudic_row_cursor_read(ctx, skeleton, scratch, selection, meta, batch, err);
    hudic_free(meta);
    return status;
}

hudic_status hudic_row_cursor_read(hudic_context *ctx, hudic_row_cursor *cursor,
                                   hudic_decode_scratch *scratch, const hudic_selection *selection,
                                   const uint8_t *mask, hudic_column *batch, hudic_error *err) {
    const hudic_field *schema = &cursor->source->reader->schema;
    if (!batch->field) HUDIC_TRY(hudic_batch_init(ctx, schema, selection->count, batch, err));
    if (cursor->source->skeleton)
        HUDIC_TRY(read_skeleton(ctx, cursor, scratch, selection, mask, batch, err));
    size_t count = schema->child_count;
    uint8_t *missing = hudic_alloc(ctx, count, 1);
    if (!missing) return hudic_no_memory(ctx, err);
    for (size_t i = 0; i < count; i++)
        missing[i] = mask[i] && !batch->children[i].field;
    if (!hudic_column_cache_holds(cursor->source, selection, missing))
        hudic_readahead_follow(cursor, selection, 0, count, missing);
    hudic_status status = read_columns(ctx, cursor, scratch, selection, missing, batch, err);
    hudic_free(missing);
    return hudic_row_source_add_error_context(cursor->source, status, err);
}

hudic_status hudic_row_cursor_read_dictionaries(hudic_row_cursor *cursor,
                                                hudic_decode_scratch *scratch,
                                                const hudic_selection *selection,
                                                hudic_column *batch, hudic_error *err) {
    const hudic_row_source *source = cursor->source;
    for (size_t i = 0; source->format->read_dictionary && i < batch->field->child_count; i++) {
        if (!source->reader->dictionary_mask[i] || source->stored_columns[i] == HUDIC_NO_FIELD)
            continue;
        hudic_readahead_follow(cursor, selection, i, i + 1, NULL);
        hudic_status status = source->format->read_dictionary(cursor, scratch, selection, i,
                                                              &batch->children[i], err);
        HUDIC_TRY(hudic_row_source_add_error_context(source, status, err));
    }
    return HUDIC_OK;
}

typedef struct {
    const hudic_row_source *source;
    size_t column;
    const hudic_value_test *test;
} stored_test;

static hudic_status test_stored(void *state, hudic_column *values, uint8_t *passes,
                                hudic_error *err) {
    const stored_test *own = state;
    HUDIC_TRY(cast_to_wanted(own->source->reader->ctx, own->source, own->column, values, err));
    return own->test->test(own->test->state, values, passes, err);
}

hudic_status hudic_row_cursor_test(hudic_row_cursor *cursor, hudic_decode_scratch *scratch,
                                   const hudic_selection *selection, size_t column,
                                   const hudic_value_test *test, uint8_t *passes,
                                   hudic_error *err) {
    if (is_in_skeleton(cursor->source, column)) HUDIC_TRY(skeleton_cursor(cursor, &cursor, err));
    stored_test state = {cursor->source, column, test};
    hudic_value_test of_stored = {test_stored, &state, test->identity};

    hudic_readahead_follow(cursor, selection, column, column + 1, NULL);
    hudic_status status =
        cursor->source->format->test(cursor, scratch, selection, column, &of_stored, passes, err);
    return hudic_row_source_add_error_context(cursor->source, status, err);
}
