#include "reader/key_selection.h"

#include "reader/keyed_batch.h"

static bool takes_new_keys(const hudic_pass *pass) {
    return pass->first_row == pass->slice->base_rows;
}

static hudic_stage base_stage(const hudic_key_selection *selection) {
    const hudic_open_slice *slice = selection->pass->slice;
    return hudic_base_stage(slice, selection->item_rows, slice->reader->key_mask);
}

static hudic_stage log_stage(const hudic_open_slice *slice) {
    size_t cursor =
        hudic_block_cursor_bytes(slice->blocks, slice->block_count, slice->reader->key_mask);
    return (hudic_stage){.items = slice->block_count,
                         .local_state_bytes = cursor + slice->reader->batch_bytes};
}

hudic_status hudic_key_selection_start(const hudic_pass *pass, hudic_key_selection *out,
                                       hudic_stage *stage, hudic_error *err) {
    const hudic_open_slice *slice = pass->slice;
    *out =
        (hudic_key_selection){.pass = pass,
                              .item_rows = hudic_batch_rows(&slice->base, slice->reader->key_mask),
                              .lock = HUDIC_MUTEX_INIT};
    HUDIC_TRY(hudic_key_table_create(pass->budget, &out->candidates, err));
    *stage = takes_new_keys(pass) ? log_stage(slice) : base_stage(out);
    return HUDIC_OK;
}

hudic_status hudic_key_selection_start_excluding(hudic_key_selection *selection, hudic_stage *stage,
                                                 hudic_error *err) {
    hudic_context *ctx = selection->pass->budget;
    selection->is_excluded = hudic_calloc(ctx, hudic_key_table_count(selection->candidates),
                                          sizeof *selection->is_excluded);
    if (!selection->is_excluded) return hudic_no_memory(ctx, err);
    *stage = base_stage(selection);
    return HUDIC_OK;
}

static hudic_status add_candidates(void *state, hudic_keyed_batch *keyed, hudic_error *err) {
    hudic_key_selection *selection = state;
    hudic_status status = HUDIC_OK;
    hudic_mutex_lock(&selection->lock);
    if (selection->candidates)
        status = hudic_key_table_add(selection->candidates, &keyed->keys, NULL, err);
    if (status != HUDIC_OK) { /* other threads may come before they see the failure */
        hudic_key_table_release(selection->candidates);
        selection->candidates = NULL;
    }
    hudic_mutex_unlock(&selection->lock);
    return status;
}

static hudic_status exclude(hudic_key_selection *selection, const hudic_column *keys,
                            hudic_error *err) {
    hudic_context *ctx = selection->pass->budget;
    uint32_t *numbers = hudic_alloc(ctx, keys->length, sizeof *numbers);
    if (!numbers) return hudic_no_memory(ctx, err);
    hudic_key_table_find(selection->candidates, keys, numbers);
    for (size_t i = 0; i < keys->length; i++)
        if (numbers[i] != HUDIC_NO_KEY)
            atomic_store_explicit(&selection->is_excluded[numbers[i]], 1, memory_order_relaxed);
    hudic_free(numbers);
    return HUDIC_OK;
}

hudic_status hudic_key_selection_read(hudic_key_selection *selection, hudic_decode_scratch *scratch,
                                      void **local_state, size_t item, hudic_error *err) {
    const hudic_pass *pass = selection->pass;
    const uint8_t *no_columns = pass->slice->reader->no_columns;
    bool excludes = selection->is_excluded != NULL;
    if (!excludes && takes_new_keys(pass))
        return hudic_keyed_batch_read_block(pass, &pass->slice->blocks[item], scratch, no_columns,
                                            add_candidates, selection, err);
    size_t first = item * selection->item_rows, count = selection->item_rows;
    if (excludes ? first >= pass->first_row : !hudic_pass_clip(pass, &first, &count))
        return HUDIC_OK;
    if (excludes) count = HUDIC_MIN(count, pass->first_row - first);
    hudic_row_cursor *base;
    hudic_keyed_batch keyed;
    HUDIC_TRY(hudic_row_cursor_for_task(local_state, &pass->slice->base, &base, err));
    hudic_status status =
        hudic_keyed_batch_read(pass, base, scratch, first, count, no_columns, &keyed, err);
    if (status == HUDIC_OK)
        status = excludes ? exclude(selection, &keyed.keys, err)
                          : add_candidates(selection, &keyed, err);
    hudic_keyed_batch_release(&keyed);
    return status;
}

void hudic_key_selection_finish(const hudic_key_selection *selection, hudic_pass *pass) {
    pass->candidates = selection->candidates;
    pass->is_excluded = selection->is_excluded;
}

void hudic_key_selection_release(hudic_key_selection *selection) {
    if (!selection->pass) return;
    hudic_key_table_release(selection->candidates);
    hudic_free((void *)selection->is_excluded);
    hudic_mutex_destroy(&selection->lock);
    *selection = (hudic_key_selection){0};
}
