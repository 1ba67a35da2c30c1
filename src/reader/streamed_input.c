#include "reader/streamed_input.h"

#include "reader/keyed_batch.h"
#include "reader/pushdown.h"
#include "reader/source/column_cache.h"

struct hudic_loaded_block {
    const hudic_streamed_input *input;
    hudic_prepared_batch **batches;
    size_t count, records;
};

hudic_status hudic_streamed_input_start(const hudic_pass *pass, size_t item_rows,
                                        hudic_streamed_input *out, hudic_error *err) {
    const hudic_open_slice *slice = pass->slice;
    *out = (hudic_streamed_input){.pass = pass, .item_rows = item_rows};
    out->loaded = hudic_calloc(pass->budget, pass->block_count, sizeof *out->loaded);
    if (!out->loaded) return hudic_no_memory(pass->budget, err);
    hudic_stream_merge_config config = {
        .ctx = pass->budget,
        .scratch_ctx = slice->reader->ctx,
        .record_count = pass->record_count,
        .base_batch_count = (slice->base_rows + item_rows - 1) / item_rows,
        .base_keys_are_unique = slice->match_mode != HUDIC_MATCH_RECORD_KEY,
        .keeps_base_order = slice->reader->keeps_base_order};
    return hudic_stream_merge_open(slice->reader->merger, &config, &out->merge, err);
}

static void unload(struct hudic_loaded_block *block) {
    for (size_t i = 0; i < block->count; i++)
        hudic_prepared_batch_release(block->batches[i]);
    hudic_free((void *)block->batches);
    *block = (struct hudic_loaded_block){0};
}

void hudic_streamed_input_release(hudic_streamed_input *input) {
    for (size_t i = 0; input->loaded && i < input->pass->block_count; i++)
        unload(&input->loaded[i]);
    hudic_free(input->loaded);
    hudic_stream_merge_close(input->merge);
    *input = (hudic_streamed_input){0};
}

static hudic_status prepare_batch(void *state, hudic_keyed_batch *keyed, hudic_error *err) {
    struct hudic_loaded_block *block = state;
    hudic_context *ctx = block->input->pass->budget;
    if (!hudic_grow(ctx, (void *)&block->batches, block->count + 1, sizeof(void *)))
        return hudic_no_memory(ctx, err);
    block->records += keyed->rows.length;
    hudic_log_batch batch = {.kind = keyed->kind,
                             .keys = &keyed->keys,
                             .rows = &keyed->rows,
                             .flags = keyed->flags,
                             .present = keyed->source->present,
                             .first_id = keyed->first_id,
                             .offsets = keyed->picked};
    hudic_status status = hudic_stream_merge_prepare(block->input->merge, &batch,
                                                     &block->batches[block->count++], err);
    return hudic_row_source_add_error_context(keyed->source, status, err);
}

/* Decoding ahead pays if most of a block's records will be wanted. */
static bool should_cache_columns(const hudic_streamed_input *input) {
    return hudic_passes_is_only(&input->pass->range) && !input->pass->slice->lookup &&
           !input->most_records_lose;
}

hudic_status hudic_streamed_input_load(hudic_streamed_input *input, hudic_decode_scratch *scratch,
                                       size_t block, hudic_error *err) {
    const hudic_pass *pass = input->pass;
    const uint8_t *mask = hudic_merger_columns(pass->slice->reader->merger, HUDIC_BATCH_CHANGES);
    input->loaded[block].input = input;
    const hudic_row_source *source = &pass->blocks[block];
    if (should_cache_columns(input))
        hudic_column_cache_start(source, pass->slice->reader->page_budget);
    hudic_status status = hudic_keyed_batch_read_block(pass, source, scratch, mask, prepare_batch,
                                                       &input->loaded[block], err);
    hudic_column_cache_stop(source);
    return status;
}

hudic_status hudic_streamed_input_add(hudic_streamed_input *input, size_t block, hudic_error *err) {
    struct hudic_loaded_block *loaded = &input->loaded[block];
    hudic_status status = HUDIC_OK;
    for (size_t i = 0; status == HUDIC_OK && i < loaded->count; i++)
        status = hudic_stream_merge_add(input->merge, loaded->batches[i], err);
    input->log_records += loaded->records;
    unload(loaded);
    const hudic_row_source *source = &input->pass->blocks[block];
    input->most_records_lose =
        hudic_stream_merge_key_count(input->merge) < (source->first_id + source->rows) / 2;
    return hudic_row_source_add_error_context(source, status, err);
}

typedef struct {
    hudic_row_cursor *base;
    hudic_decode_scratch *scratch;
    size_t first;
} base_item;

/* The range of an incremental query is the first conjunct. */
static hudic_status keep_rows_in_range(void *state, uint32_t *rows, size_t *count,
                                       hudic_error *err) {
    const base_item *item = state;
    return hudic_pushdown_rows(item->base, item->scratch, 1, item->first, rows, count, err);
}

hudic_status hudic_streamed_input_probe(hudic_streamed_input *input, hudic_row_cursor *base,
                                        hudic_decode_scratch *scratch, size_t item,
                                        hudic_error *err) {
    const hudic_pass *pass = input->pass;
    const hudic_reader *reader = pass->slice->reader;
    size_t first = item * input->item_rows;
    size_t count = HUDIC_MIN(input->item_rows, pass->slice->base_rows - first);
    base_item rows = {base, scratch, first};
    hudic_base_batch batch = {.index = item, .first_row = (uint32_t)first, .state = &rows};
    if (reader->plan->range_mode == HUDIC_RANGE_BEFORE_MERGE) batch.filter = keep_rows_in_range;
    hudic_keyed_batch keyed;
    hudic_status status =
        hudic_keyed_batch_read(pass, base, scratch, first, count, reader->no_columns, &keyed, err);
    if (status == HUDIC_OK)
        status = hudic_stream_merge_probe(input->merge, &batch, &keyed.keys, err);
    hudic_keyed_batch_release(&keyed);
    return status;
}

hudic_status hudic_streamed_input_apply(hudic_streamed_input *input, hudic_row_cursor *base,
                                        hudic_decode_scratch *scratch, size_t item,
                                        hudic_error *err) {
    const hudic_reader *reader = input->pass->slice->reader;
    size_t count;
    const uint32_t *matches = hudic_stream_merge_matches(input->merge, item, &count);
    if (!count) return HUDIC_OK;
    hudic_selection selection = hudic_selection_of(item * input->item_rows, matches, count);
    const uint8_t *mask = hudic_merger_columns(reader->merger, HUDIC_BATCH_SETTLED);
    hudic_column rows = {0};
    hudic_status status =
        hudic_row_cursor_read(reader->ctx, base, scratch, &selection, mask, &rows, err);
    if (status == HUDIC_OK) {
        status = hudic_stream_merge_apply_base(input->merge, item, &rows, err);
        status = hudic_row_source_add_error_context(base->source, status, err);
    }
    hudic_column_release(&rows);
    return status;
}
