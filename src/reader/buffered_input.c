#include "reader/buffered_input.h"

#include <stdlib.h>

#include "column/arrow/arrow.h"
#include "reader/pushdown.h"

/* So that the merged batch stays within 32-bit offsets. */
#define MAX_BYTES_OF_A_PASS ((size_t)3 << 30)

typedef struct {
    hudic_keyed_batch keyed; /* first, so that it stands for the whole */
    struct ArrowArray rows, keys;
    hudic_merge_batch batch;
} input;

struct hudic_buffered_item {
    const hudic_pass *pass;
    input *inputs;
    size_t count;
};

static size_t merge_bytes(const hudic_row_source *source, size_t rows) {
    size_t row_bytes = rows ? hudic_row_source_row_bytes(source, source->reader->merge_mask) : 0;
    hudic_row_cost cost = hudic_buffered_row_cost();
    return rows * (cost.per_byte * HUDIC_MIN(row_bytes, (size_t)1 << 28) + cost.per_row);
}

size_t hudic_buffered_input_passes(const hudic_open_slice *slice) {
    const hudic_reader *reader = slice->reader;
    if (slice->lookup) return 1;
    size_t bytes = merge_bytes(&slice->base, slice->base_rows);
    for (size_t i = 0; i < slice->block_count; i++)
        bytes += merge_bytes(&slice->blocks[i], slice->blocks[i].rows);
    return bytes / HUDIC_MIN(reader->merge_bytes, MAX_BYTES_OF_A_PASS) + 1;
}

hudic_status hudic_buffered_input_start(const hudic_pass *pass, hudic_buffered_input *out,
                                        hudic_error *err) {
    const hudic_open_slice *slice = pass->slice;
    *out = (hudic_buffered_input){
        .pass = pass, .item_rows = hudic_batch_rows(&slice->base, slice->reader->merge_mask)};
    out->base_items = (slice->base_rows + out->item_rows - 1) / out->item_rows;
    size_t count = HUDIC_MAX(out->base_items + pass->block_count, 1);
    out->items = hudic_calloc(pass->budget, count, sizeof *out->items);
    if (!out->items) return hudic_no_memory(pass->budget, err);
    for (; out->item_count < count; out->item_count++)
        out->items[out->item_count].pass = pass;
    return HUDIC_OK;
}

void hudic_buffered_input_release(hudic_buffered_input *buffered) {
    for (size_t i = 0; i < buffered->item_count; i++) {
        for (size_t n = 0; n < buffered->items[i].count; n++) {
            input *own = &buffered->items[i].inputs[n];
            hudic_keyed_batch_release(&own->keyed);
            if (own->rows.release) own->rows.release(&own->rows);
            if (own->keys.release) own->keys.release(&own->keys);
        }
        hudic_free(buffered->items[i].inputs);
    }
    hudic_free(buffered->items);
    hudic_free((void *)buffered->inputs.batches);
    hudic_free((void *)buffered->keyed_batches);
    *buffered = (hudic_buffered_input){0};
}

hudic_stage hudic_buffered_input_stage(const hudic_buffered_input *buffered) {
    const hudic_open_slice *slice = buffered->pass->slice;
    hudic_stage stage = hudic_base_stage(slice, buffered->item_rows, slice->reader->merge_mask);
    stage.items = buffered->item_count;
    stage.local_state_bytes =
        slice->reader->batch_bytes + hudic_block_cursor_bytes(buffered->pass->blocks,
                                                              buffered->pass->block_count,
                                                              slice->reader->merge_mask);
    return stage;
}

static hudic_status take_batch(void *state, hudic_keyed_batch *keyed, hudic_error *err) {
    struct hudic_buffered_item *item = state;
    hudic_context *ctx = item->pass->budget;
    if (!HUDIC_RESERVE(ctx, item->inputs, item->count + 1)) return hudic_no_memory(ctx, err);
    input *own = &item->inputs[item->count++];
    *own = (input){.keyed = *keyed};
    *keyed = (hudic_keyed_batch){0};
    hudic_column *rows = &own->keyed.rows;
    for (size_t i = 0; i < rows->field->child_count; i++) {
        if (rows->children[i].field) continue;
        HUDIC_TRY(hudic_column_init(ctx, &rows->field->children[i], &rows->children[i], err));
        HUDIC_TRY(hudic_column_append_nulls(ctx, &rows->children[i], rows->length, err));
    }
    HUDIC_TRY(hudic_column_export(ctx, rows, &own->rows, err));
    return hudic_column_export(ctx, &own->keyed.keys, &own->keys, err);
}

/* Drops base rows outside the range of an incremental query, which is the first conjunct. */
static hudic_status keep_range(const hudic_pass *pass, hudic_keyed_batch *keyed, hudic_error *err) {
    const hudic_reader *reader = pass->slice->reader;
    size_t count = 0;
    uint32_t *rows = hudic_alloc(reader->ctx, keyed->rows.length, sizeof *rows);
    if (!rows) return hudic_no_memory(reader->ctx, err);
    hudic_status status = hudic_pushdown_find(reader, &keyed->rows, 1, rows, &count, err);
    if (status == HUDIC_OK)
        status = hudic_column_keep(pass->budget, &keyed->keys, rows, count, err);
    if (status == HUDIC_OK) status = hudic_batch_keep(pass->budget, &keyed->rows, rows, count, err);
    for (size_t i = 0; status == HUDIC_OK && keyed->picked && i < count; i++)
        rows[i] = keyed->picked[rows[i]];
    hudic_free(keyed->picked);
    keyed->picked = rows;
    return status;
}

hudic_status hudic_buffered_input_read(hudic_buffered_input *buffered,
                                       hudic_decode_scratch *scratch, void **local_state,
                                       size_t item, hudic_error *err) {
    const hudic_pass *pass = buffered->pass;
    const hudic_open_slice *slice = pass->slice;
    const uint8_t *mask = slice->reader->merge_mask;
    if (item >= buffered->base_items + pass->block_count) return HUDIC_OK;
    if (item >= buffered->base_items) {
        hudic_row_cursor_release(*local_state);
        return hudic_keyed_batch_read_block(pass, &pass->blocks[item - buffered->base_items],
                                            scratch, mask, take_batch, &buffered->items[item], err);
    }
    size_t first = item * buffered->item_rows, count = buffered->item_rows;
    if (!hudic_pass_clip(pass, &first, &count)) return HUDIC_OK;
    hudic_row_cursor *base;
    hudic_keyed_batch keyed;
    HUDIC_TRY(hudic_row_cursor_for_task(local_state, &slice->base, &base, err));
    hudic_status status =
        hudic_keyed_batch_read(pass, base, scratch, first, count, mask, &keyed, err);
    if (status == HUDIC_OK && slice->reader->plan->range_mode == HUDIC_RANGE_BEFORE_MERGE)
        status = keep_range(pass, &keyed, err);
    if (status == HUDIC_OK && keyed.rows.length)
        status = take_batch(&buffered->items[item], &keyed, err);
    hudic_keyed_batch_release(&keyed);
    return status;
}

static const hudic_merge_batch *describe_input(input *own) {
    const hudic_row_source *source = own->keyed.source;
    const char *instant = source->block ? source->block->instant : source->slice->base.instant;
    own->batch = (hudic_merge_batch){.struct_size = sizeof own->batch,
                                     .kind = (int32_t)own->keyed.kind,
                                     .rows = &own->rows,
                                     .keys = &own->keys,
                                     .flags = own->keyed.flags,
                                     .present = source->present,
                                     .instant = instant ? instant : ""};
    return &own->batch;
}

/* Spilled chunks come by partition, and a merger is promised the oldest batch first. */
static int compare_age(const void *a, const void *b) {
    const hudic_keyed_batch *x = *(const hudic_keyed_batch *const *)a;
    const hudic_keyed_batch *y = *(const hudic_keyed_batch *const *)b;
    if (x->source != y->source) return x->source < y->source ? -1 : 1;
    return (x->first_id > y->first_id) - (x->first_id < y->first_id);
}

hudic_status hudic_buffered_input_finish(hudic_buffered_input *buffered, hudic_error *err) {
    hudic_context *ctx = buffered->pass->budget;
    size_t count = 0;
    for (size_t i = 0; i < buffered->item_count; i++)
        count += buffered->items[i].count;
    const hudic_merge_batch **batches = hudic_alloc(ctx, count, sizeof(void *));
    buffered->inputs = (hudic_merge_inputs){sizeof buffered->inputs, batches, 0, ctx};
    buffered->keyed_batches = hudic_alloc(ctx, count, sizeof(void *));
    if (!batches || !buffered->keyed_batches) return hudic_no_memory(ctx, err);
    const hudic_keyed_batch **keyed = buffered->keyed_batches;
    size_t settled = 0;
    for (size_t i = 0, at = 0; i < buffered->item_count; i++) {
        for (size_t n = 0; n < buffered->items[i].count; n++)
            keyed[at++] = &buffered->items[i].inputs[n].keyed;
        if (i < buffered->base_items) settled = at;
    }
    for (size_t i = settled; i < count; i++)
        if (keyed[i]->kind != HUDIC_BATCH_SETTLED) buffered->log_records += keyed[i]->rows.length;
    if (buffered->pass->is_spilled)
        qsort((void *)(keyed + settled), count - settled, sizeof(void *), compare_age);
    for (size_t i = 0; i < count; i++)
        batches[buffered->inputs.batch_count++] = describe_input((input *)keyed[i]);
    return HUDIC_OK;
}

static hudic_status take_settled(hudic_buffered_input *buffered, const hudic_keyed_rows *settled,
                                 hudic_error *err) {
    hudic_context *ctx = buffered->pass->budget;
    hudic_keyed_batch keyed = {.source = &buffered->pass->slice->base, .kind = HUDIC_BATCH_SETTLED};
    hudic_status status = hudic_column_share(ctx, &settled->rows, &keyed.rows, err);
    if (status == HUDIC_OK) status = hudic_column_share(ctx, &settled->keys, &keyed.keys, err);
    if (status == HUDIC_OK) status = take_batch(buffered->items, &keyed, err);
    hudic_keyed_batch_release(&keyed);
    return status;
}

hudic_status hudic_buffered_input_read_all(const hudic_pass *pass, const hudic_keyed_rows *settled,
                                           size_t settled_count, hudic_decode_scratch *scratch,
                                           hudic_buffered_input *out, hudic_error *err) {
    void *local_state = NULL;
    hudic_status status = hudic_buffered_input_start(pass, out, err);
    for (size_t i = 0; status == HUDIC_OK && i < settled_count; i++)
        status = take_settled(out, &settled[i], err);
    for (size_t i = 0; status == HUDIC_OK && i < out->base_items + pass->slice->block_count; i++)
        status = hudic_buffered_input_read(out, scratch, &local_state, i, err);
    if (local_state) hudic_row_cursor_close(local_state);
    return status == HUDIC_OK ? hudic_buffered_input_finish(out, err) : status;
}
