#include "reader/spill/chunk.h"

#include "reader/source/format.h"

/* Consecutive rows whose records have the same columns. Deletes join any span. */
typedef struct {
    size_t first;
    const uint8_t *present;
} span;

typedef struct {
    const hudic_spilled_layout *layout;
    hudic_partition_chunk at;
    span *spans;
    size_t span_count;
} chunk_state;

/* Reads the reader columns of `mask` that `batch` lacks, and the extra ones whose bits are set. */
static hudic_status load(const chunk_state *chunk, const uint8_t *mask, unsigned extras,
                         hudic_column *batch, hudic_error *err) {
    const hudic_spilled_layout *layout = chunk->layout;
    const hudic_reader *reader = layout->slice->reader;
    size_t count = layout->schema.child_count;
    HUDIC_TRY(hudic_check_cancelled(reader->ctx, err));
    if (!batch->field) HUDIC_TRY(hudic_batch_init(reader->ctx, &layout->schema, 0, batch, err));
    uint8_t *missing = hudic_alloc(reader->ctx, count, 1);
    if (!missing) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0, place = 0; i < reader->schema.child_count; i++) {
        if (layout->mask[i]) missing[place] = mask[i] && !batch->children[place].field;
        place += layout->mask[i] != 0;
    }
    for (size_t i = 0; i < HUDIC_SPILLED_EXTRAS; i++)
        missing[layout->column_count + i] = extras >> i & 1;
    hudic_column read = {0};
    hudic_status status = HUDIC_OK;
    if (memchr(missing, 1, count))
        status = hudic_spill_group_read(chunk->at.group, chunk->at.index, missing, &read, err);
    for (size_t i = 0; status == HUDIC_OK && read.children && i < count; i++) {
        if (!missing[i]) continue;
        batch->children[i] = read.children[i];
        read.children[i] = (hudic_column){0};
    }
    hudic_column_release(&read);
    hudic_free(missing);
    return status;
}

static const hudic_column *extra_column(const chunk_state *chunk, const hudic_column *batch,
                                        size_t extra) {
    return &batch->children[chunk->layout->column_count + extra];
}

/* Appends to those of the reader's `columns` that `mask` marks. */
static hudic_status take_rows(hudic_context *ctx, const chunk_state *chunk,
                              const hudic_column *batch, const hudic_selection *selection,
                              const uint8_t *mask, hudic_column *columns, hudic_error *err) {
    const hudic_spilled_layout *layout = chunk->layout;
    const hudic_column *from = batch->children;
    for (size_t i = 0; i < layout->slice->reader->schema.child_count; i++) {
        if (mask[i])
            HUDIC_TRY(selection->rows
                          ? hudic_column_append_rows(ctx, &columns[i], from, selection->rows,
                                                     selection->count, err)
                          : hudic_column_append_range(ctx, &columns[i], from, selection->first,
                                                      selection->count, err));
        from += layout->mask[i] != 0;
    }
    return HUDIC_OK;
}

/* ---- As a row source. A cursor keeps the columns that it has read. ---- */

static hudic_status read_rows(hudic_context *ctx, hudic_row_cursor *cursor,
                              hudic_decode_scratch *scratch, const hudic_selection *selection,
                              const uint8_t *mask, hudic_column *columns, hudic_error *err) {
    (void)scratch;
    const chunk_state *chunk = cursor->source->state;
    hudic_context *own = cursor->source->reader->ctx;
    if (!cursor->state) cursor->state = hudic_calloc(own, 1, sizeof(hudic_column));
    if (!cursor->state) return hudic_no_memory(own, err);
    HUDIC_TRY(load(chunk, mask, 0, cursor->state, err));
    if (!selection->rows || !selection->first)
        return take_rows(ctx, chunk, cursor->state, selection, mask, columns, err);
    uint32_t *rows = hudic_alloc(own, selection->count, sizeof *rows);
    if (!rows) return hudic_no_memory(own, err);
    for (size_t i = 0; i < selection->count; i++)
        rows[i] = (uint32_t)selection->first + selection->rows[i];
    hudic_selection from_start = {0, rows, selection->count};
    hudic_status status = take_rows(ctx, chunk, cursor->state, &from_start, mask, columns, err);
    hudic_free(rows);
    return status;
}

static void close_cursor(hudic_row_cursor *cursor) {
    hudic_column_release(cursor->state);
    hudic_free(cursor->state);
}

static hudic_source_sizes estimate(const hudic_row_source *source, const uint8_t *mask) {
    (void)mask;
    const chunk_state *chunk = source->state;
    uint64_t bytes = chunk->at.group->chunks[chunk->at.index].bytes;
    return (hudic_source_sizes){bytes, bytes, bytes};
}

static void close_source(hudic_row_source *source) {
    chunk_state *chunk = source->state;
    hudic_free(chunk->spans);
    hudic_free(chunk);
}

static const hudic_source_format spilled_source = {
    .is_converted = true,
    .close = close_source,
    .read = read_rows,
    .estimate = estimate,
    .close_cursor = close_cursor,
};

hudic_status hudic_spilled_chunk_open(hudic_context *ctx, const hudic_spilled_layout *layout,
                                      hudic_partition_chunk at, uint32_t first_id,
                                      hudic_row_source *out, hudic_error *err) {
    const hudic_open_slice *slice = layout->slice;
    chunk_state *chunk = hudic_alloc(ctx, 1, sizeof *chunk);
    *out = (hudic_row_source){0};
    if (!chunk) return hudic_no_memory(ctx, err);
    *chunk = (chunk_state){.layout = layout, .at = at};
    *out = (hudic_row_source){.reader = slice->reader,
                              .slice = slice->read.slice,
                              .path = slice->blocks->path,
                              .first_id = first_id,
                              .format = &spilled_source,
                              .state = chunk,
                              .rows = at.group->chunks[at.index].rows,
                              .stored = &slice->reader->schema,
                              .stored_columns = layout->identity};
    return HUDIC_OK;
}

/* ---- As keyed batches ---- */

static hudic_status note_span(const hudic_pass *pass, chunk_state *chunk, size_t first,
                              const hudic_row_source *block, hudic_error *err) {
    const uint8_t *last = chunk->span_count ? chunk->spans[chunk->span_count - 1].present : NULL;
    if (block->block->type == HUDIC_BLOCK_DELETE || last == block->present ||
        (last && block->present &&
         !memcmp(last, block->present, block->reader->schema.child_count)))
        return HUDIC_OK;
    if (!HUDIC_RESERVE(pass->budget, chunk->spans, chunk->span_count + 1))
        return hudic_no_memory(pass->budget, err);
    chunk->spans[chunk->span_count++] = (span){first, block->present};
    return HUDIC_OK;
}

size_t hudic_spilled_chunk_span(const hudic_row_source *chunk, size_t first,
                                const uint8_t **present) {
    const chunk_state *own = chunk->state;
    size_t after = 0; /* the first span that starts after `first` */
    for (size_t end = own->span_count; after < end;) {
        size_t middle = (after + end) / 2;
        if (own->spans[middle].first <= first)
            after = middle + 1;
        else
            end = middle;
    }
    *present = after ? own->spans[after - 1].present : NULL;
    return after < own->span_count ? own->spans[after].first : chunk->rows;
}

/* Fills `out`, whose source is set, with those of the rows in `run` that the pass has. */
static hudic_status take_run(const hudic_pass *pass, const chunk_state *chunk,
                             const hudic_column *batch, hudic_row_range run, const uint8_t *mask,
                             hudic_keyed_batch *out, hudic_error *err) {
    hudic_context *ctx = pass->budget;
    const hudic_field *schema = &pass->slice->reader->schema;
    const hudic_column *keys = extra_column(chunk, batch, HUDIC_SPILLED_KEY);
    const uint32_t *tags = (const uint32_t *)extra_column(chunk, batch, HUDIC_SPILLED_TAG)->values;
    size_t count = 0;
    out->picked = hudic_alloc(ctx, run.end - run.first, sizeof *out->picked);
    if (!out->picked) return hudic_no_memory(ctx, err);
    for (size_t row = run.first; row < run.end; row++) {
        uint32_t bucket = tags[row] % HUDIC_BUCKETS;
        out->picked[count] = (uint32_t)row;
        count += bucket >= pass->range.first && bucket < pass->range.end;
    }
    if (!count) return HUDIC_OK;
    if (out->kind == HUDIC_BATCH_DELETES) {
        out->flags = hudic_alloc(ctx, count, 1);
        if (!out->flags) return hudic_no_memory(ctx, err);
        for (size_t i = 0; i < count; i++)
            out->flags[i] = (uint8_t)(tags[out->picked[i]] >> HUDIC_BUCKET_BITS);
    }
    hudic_selection selection = hudic_selection_of(0, out->picked, count);
    out->keys.field = hudic_field_of(keys->field->type);
    HUDIC_TRY(selection.rows
                  ? hudic_column_append_rows(ctx, &out->keys, keys, out->picked, count, err)
                  : hudic_column_append_range(ctx, &out->keys, keys, selection.first, count, err));
    HUDIC_TRY(hudic_batch_init(ctx, schema, count, &out->rows, err));
    for (size_t i = 0; i < schema->child_count; i++)
        if (mask[i])
            HUDIC_TRY(hudic_column_init(ctx, &schema->children[i], &out->rows.children[i], err));
    return take_rows(ctx, chunk, batch, &selection, mask, out->rows.children, err);
}

static hudic_status take_runs(const hudic_pass *pass, const hudic_row_source *source,
                              const hudic_column *batch, const uint8_t *mask,
                              hudic_keyed_batch_consumer take, void *state, hudic_error *err) {
    chunk_state *chunk = source->state;
    const uint64_t *origins =
        (const uint64_t *)extra_column(chunk, batch, HUDIC_SPILLED_ORIGIN)->values;
    for (hudic_row_range run = {0}; run.end < source->rows; run.first = run.end) {
        uint64_t index = origins[run.first] >> 32;
        while (run.end < source->rows && origins[run.end] >> 32 == index)
            run.end++;
        const hudic_row_source *block = &pass->slice->blocks[index];
        HUDIC_TRY(note_span(pass, chunk, run.first, block, err));
        hudic_keyed_batch keyed = {.source = block,
                                   .kind = block->block->type == HUDIC_BLOCK_DELETE
                                               ? HUDIC_BATCH_DELETES
                                               : HUDIC_BATCH_CHANGES,
                                   .first_id = source->first_id};
        hudic_status status = take_run(pass, chunk, batch, run, mask, &keyed, err);
        if (status == HUDIC_OK && keyed.rows.length) status = take(state, &keyed, err);
        hudic_keyed_batch_release(&keyed);
        HUDIC_TRY(status);
    }
    return HUDIC_OK;
}

hudic_status hudic_spilled_chunk_read(const hudic_pass *pass, const hudic_row_source *chunk,
                                      const uint8_t *mask, hudic_keyed_batch_consumer take,
                                      void *state, hudic_error *err) {
    if (pass->range.overflowed) return HUDIC_OK;
    hudic_column batch = {0};
    hudic_status status = load(chunk->state, mask, (1U << HUDIC_SPILLED_EXTRAS) - 1, &batch, err);
    if (status == HUDIC_OK) status = take_runs(pass, chunk, &batch, mask, take, state, err);
    hudic_column_release(&batch);
    return status;
}

hudic_status hudic_spilled_chunk_mark(const hudic_row_source *chunk, const uint64_t *of_pass,
                                      uint64_t *of_slice, hudic_error *err) {
    const chunk_state *own = chunk->state;
    hudic_column batch = {0};
    hudic_status status =
        load(own, chunk->reader->no_columns, 1U << HUDIC_SPILLED_ORIGIN, &batch, err);
    for (size_t row = 0; status == HUDIC_OK && row < chunk->rows; row++) {
        size_t id = chunk->first_id + row;
        if (!(of_pass[id / 64] >> id % 64 & 1)) continue;
        uint64_t origin =
            ((const uint64_t *)extra_column(own, &batch, HUDIC_SPILLED_ORIGIN)->values)[row];
        id = own->layout->slice->blocks[origin >> 32].first_id + (uint32_t)origin;
        of_slice[id / 64] |= UINT64_C(1) << id % 64;
    }
    hudic_column_release(&batch);
    return status;
}
