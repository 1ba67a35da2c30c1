#include "reader/source/column_cache.h"

#include "base/dcheck.h"
#include "reader/source/format.h"

/* A cache takes at most this fraction of a block's columns, and of its bytes: a third. */
#define MAX_SHARE 3

struct hudic_column_cache {
    hudic_context *budget; /* set while it is being filled */
    const uint8_t *mask;   /* the reader columns to fill it with */
    hudic_column rows;     /* the block's first records: a batch of those columns, as stored */
};

hudic_status hudic_column_cache_attach(hudic_arena *arena, hudic_row_source *source,
                                       hudic_error *err) {
    if (source->format != &hudic_avro_block_source) return HUDIC_OK;
    source->column_cache = hudic_arena_alloc(arena, 1, sizeof *source->column_cache);
    return source->column_cache ? HUDIC_OK : hudic_no_memory(arena->ctx, err);
}

static void drop(struct hudic_column_cache *cache) {
    hudic_column_release(&cache->rows);
    cache->budget = NULL;
}

void hudic_column_cache_close(hudic_row_source *source) {
    if (source->column_cache) drop(source->column_cache);
}

static bool is_stored(const hudic_row_source *source, const uint8_t *mask, size_t column) {
    return mask[column] && source->stored_columns[column] != HUDIC_NO_FIELD;
}

static bool is_narrow(const hudic_row_source *source, const uint8_t *mask) {
    size_t count = 0;
    for (size_t i = 0; i < source->reader->schema.child_count; i++)
        count += is_stored(source, mask, i);
    return count && count * MAX_SHARE <= source->stored->child_count;
}

static hudic_status init_columns(const hudic_row_source *source) {
    struct hudic_column_cache *cache = source->column_cache;
    HUDIC_TRY(hudic_batch_init(cache->budget, &source->reader->schema, 0, &cache->rows, NULL));
    for (size_t i = 0; i < source->reader->schema.child_count; i++) {
        if (!is_stored(source, cache->mask, i)) continue;
        HUDIC_TRY(hudic_column_init(cache->budget,
                                    &source->stored->children[source->stored_columns[i]],
                                    &cache->rows.children[i], NULL));
        HUDIC_TRY(
            hudic_column_reserve(cache->budget, &cache->rows.children[i], source->rows, NULL));
    }
    return HUDIC_OK;
}

/* If the result is wide, only the filter's columns are cached. The records that fail it are then
 * not read again. */
void hudic_column_cache_start(const hudic_row_source *source, hudic_context *budget) {
    struct hudic_column_cache *cache = source->column_cache;
    if (!cache || cache->rows.field) return;
    const uint8_t *mask = source->reader->filter_output_mask;
    if (!is_narrow(source, mask)) mask = source->reader->filter_mask;
    if (!is_narrow(source, mask)) return;
    cache->budget = budget;
    cache->mask = mask;
}

void hudic_column_cache_stop(const hudic_row_source *source) {
    if (source->column_cache) source->column_cache->budget = NULL;
}

bool hudic_column_cache_holds(const hudic_row_source *source, const hudic_selection *selection,
                              const uint8_t *mask) {
    const struct hudic_column_cache *cache = source->column_cache;
    if (!cache || !selection->count) return false;
    size_t last = selection->rows ? selection->rows[selection->count - 1] : selection->count - 1;
    if (selection->first + last >= cache->rows.length) return false;
    for (size_t i = 0; i < source->reader->schema.child_count; i++)
        if (is_stored(source, mask, i) && !cache->rows.children[i].field) return false;
    return true;
}

static hudic_status take_rows(hudic_context *ctx, const hudic_column *cached,
                              const hudic_selection *selection, const uint8_t *mask,
                              hudic_column *columns, hudic_error *err) {
    uint32_t *rows = hudic_alloc(ctx, selection->count, sizeof *rows);
    if (!rows) return hudic_no_memory(ctx, err);
    for (size_t i = 0; i < selection->count; i++)
        rows[i] = (uint32_t)(selection->first + (selection->rows ? selection->rows[i] : i));
    hudic_status status = HUDIC_OK;
    for (size_t i = 0; status == HUDIC_OK && i < cached->field->child_count; i++)
        if (mask[i])
            status = hudic_column_append_rows(ctx, &columns[i], &cached->children[i], rows,
                                              selection->count, err);
    hudic_free(rows);
    return status;
}

/* False if the rows do not fit the budget, or turn out to be much of the block. */
static bool append_rows(const hudic_row_source *source, const hudic_column *columns, size_t count) {
    struct hudic_column_cache *cache = source->column_cache;
    size_t bytes = 0, record_bytes = source->block->content_size / source->rows;
    for (size_t i = 0; i < cache->rows.field->child_count; i++) {
        hudic_column *cached = &cache->rows.children[i];
        if (!cached->field) continue;
        bytes += hudic_column_size(&columns[i]);
        if (bytes * MAX_SHARE > count * record_bytes ||
            hudic_column_append_range(cache->budget, cached, &columns[i], 0, count, NULL) !=
                HUDIC_OK)
            return false;
    }
    cache->rows.length += count;
    return true;
}

/* Whether the selection has the rows that the cache is to take next. Its memory is reserved only
 * now, since a merge by position with no ordering field decodes nothing of a block. */
static bool can_fill(const hudic_row_source *source, const hudic_selection *selection) {
    struct hudic_column_cache *cache = source->column_cache;
    if (!cache || !cache->budget || selection->rows || selection->first != cache->rows.length)
        return false;
    if (!cache->rows.field && init_columns(source) != HUDIC_OK) drop(cache);
    return cache->budget != NULL;
}

/* The columns that only the cache wants borrow the free places of the batch. */
static hudic_status read_and_fill(hudic_context *ctx, hudic_row_cursor *cursor,
                                  hudic_decode_scratch *scratch, const hudic_selection *selection,
                                  const uint8_t *mask, hudic_column *columns, hudic_error *err) {
    const hudic_row_source *source = cursor->source;
    const hudic_column *cached = source->column_cache->rows.children;
    size_t count = source->reader->schema.child_count;
    uint8_t *both = hudic_calloc(ctx, count, 1);
    if (!both) return hudic_no_memory(ctx, err);
    hudic_status status = HUDIC_OK;
    for (size_t i = 0; status == HUDIC_OK && i < count; i++) {
        both[i] = mask[i] || cached[i].field;
        if (mask[i] || !both[i]) continue;
        HUDIC_DCHECK(!columns[i].field);
        status = hudic_column_init(ctx, cached[i].field, &columns[i], err);
    }
    if (status == HUDIC_OK)
        status = source->format->read(ctx, cursor, scratch, selection, both, columns, err);
    if (status != HUDIC_OK || !append_rows(source, columns, selection->count))
        drop(source->column_cache);
    for (size_t i = 0; i < count; i++)
        if (both[i] && !mask[i]) hudic_column_release(&columns[i]);
    hudic_free(both);
    return status;
}

static hudic_status empty_columns(hudic_context *ctx, const hudic_row_source *source,
                                  const uint8_t *mask, hudic_column *columns, hudic_error *err) {
    for (size_t i = 0; i < source->reader->schema.child_count; i++) {
        if (!mask[i]) continue;
        const hudic_field *field = columns[i].field;
        hudic_column_release(&columns[i]);
        HUDIC_TRY(hudic_column_init(ctx, field, &columns[i], err));
    }
    return HUDIC_OK;
}

hudic_status hudic_column_cache_read(hudic_context *ctx, hudic_row_cursor *cursor,
                                     hudic_decode_scratch *scratch,
                                     const hudic_selection *selection, const uint8_t *mask,
                                     hudic_column *columns, hudic_error *err) {
    const hudic_row_source *source = cursor->source;
    if (hudic_column_cache_holds(source, selection, mask))
        return take_rows(ctx, &source->column_cache->rows, selection, mask, columns, err);
    if (can_fill(source, selection)) {
        hudic_status status = read_and_fill(ctx, cursor, scratch, selection, mask, columns, err);
        if (status != HUDIC_MEMORY_LIMIT && status != HUDIC_TOO_LARGE) return status;
        /* Without the columns of the cache the read may fit, which saves the merge a pass. */
        HUDIC_TRY(empty_columns(ctx, source, mask, columns, err));
    }
    return source->format->read(ctx, cursor, scratch, selection, mask, columns, err);
}
