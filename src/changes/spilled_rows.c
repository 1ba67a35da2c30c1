#include "changes/spilled_rows.h"

hudic_status hudic_spilled_rows_open(const hudic_keyed_reader *reader, size_t count, size_t memory,
                                     hudic_spilled_rows *out, hudic_error *err) {
    hudic_context *ctx = reader->arena.ctx;
    const hudic_reader_info *info = &reader->info;
    size_t columns = info->output->child_count;
    hudic_field *fields = hudic_alloc(ctx, columns + 1, sizeof *fields);
    *out = (hudic_spilled_rows){.reader = reader,
                                .schema = hudic_struct_field(fields, columns + 1),
                                .lock = HUDIC_MUTEX_INIT};
    if (!fields) return hudic_no_memory(ctx, err);
    for (size_t i = 0; i < columns; i++)
        fields[i] = info->output->children[i];
    fields[columns] = *hudic_field_of(HUDIC_TYPE_UINT32);
    hudic_partitions_config config = {.ctx = ctx,
                                      .folder = info->spill_folder,
                                      .schema = &out->schema,
                                      .count = count,
                                      .writers = 1,
                                      .memory = memory,
                                      .chunk_rows = info->batch_rows,
                                      .chunk_bytes = info->batch_bytes};
    return hudic_partitions_open(&config, &out->partitions, err);
}

void hudic_spilled_rows_close(hudic_spilled_rows *rows) {
    if (!rows->reader) return;
    hudic_free(rows->chunks.items);
    hudic_partitions_close(&rows->partitions);
    hudic_free((void *)rows->schema.children);
    hudic_mutex_destroy(&rows->lock);
    *rows = (hudic_spilled_rows){0};
}

/* `kept` has room for a byte for each row. */
static hudic_status make_batch(const hudic_spilled_rows *rows, const hudic_passes *passes,
                               const hudic_column *batch, const hudic_column *keys,
                               const uint8_t *marks, uint32_t tag, uint8_t *kept,
                               hudic_spill_batch *out, hudic_error *err) {
    hudic_context *ctx = rows->partitions.config.ctx;
    size_t columns = rows->schema.child_count - 1;
    HUDIC_TRY(hudic_spill_batch_init(ctx, &rows->schema, columns, batch->length, out, err));
    hudic_passes_key_buckets(passes, keys, out->groups);
    for (size_t row = 0; row < batch->length; row++) {
        uint32_t bucket = out->groups[row];
        out->groups[row] = hudic_partition_of_bucket(&rows->partitions, bucket);
        kept[row] = (!marks || marks[row]) && hudic_passes_will_cover(passes, bucket);
    }
    for (size_t i = 0; i < columns; i++)
        HUDIC_TRY(hudic_column_share(ctx, &batch->children[i], &out->batch.children[i], err));
    for (size_t row = 0; row < batch->length; row++)
        ((uint32_t *)out->batch.children[columns].values)[row] = tag;
    return hudic_partitions_sort(&rows->partitions, out, kept, err);
}

hudic_status hudic_spilled_rows_add(hudic_spilled_rows *rows, const hudic_passes *passes,
                                    const hudic_column *batch, const hudic_column *keys,
                                    const uint8_t *marks, size_t tag, hudic_error *err) {
    hudic_context *ctx = rows->partitions.config.ctx;
    hudic_spill_batch out = {0};
    uint8_t *kept = hudic_alloc(ctx, batch->length, sizeof *kept);
    hudic_status status =
        kept ? make_batch(rows, passes, batch, keys, marks, (uint32_t)tag, kept, &out, err)
             : hudic_no_memory(ctx, err);
    hudic_free(kept);
    if (status == HUDIC_OK) {
        hudic_mutex_lock(&rows->lock);
        if (!rows->has_failed) status = hudic_partitions_add(&rows->partitions, 0, &out, err);
        rows->has_failed |= status != HUDIC_OK;
        hudic_mutex_unlock(&rows->lock);
    }
    hudic_spill_batch_release(&out);
    return status;
}

hudic_status hudic_spilled_rows_finish(hudic_spilled_rows *rows, hudic_error *err) {
    return rows->reader ? hudic_partitions_flush(&rows->partitions, 0, err) : HUDIC_OK;
}

hudic_status hudic_spilled_rows_start_pass(hudic_spilled_rows *rows, const hudic_passes *passes,
                                           hudic_error *err) {
    if (!rows->reader) return HUDIC_OK;
    hudic_free(rows->chunks.items);
    return hudic_partitions_list_pass(&rows->partitions, passes, &rows->chunks, err);
}

/* The batch may outlive the spilled rows, so it gets the reader's fields. */
static hudic_status take_run(const hudic_spilled_rows *rows, const hudic_column *spilled,
                             size_t first, size_t count, hudic_column *out, hudic_error *err) {
    hudic_context *ctx = rows->partitions.config.ctx;
    const hudic_field *output = rows->reader->info.output;
    HUDIC_TRY(hudic_batch_init(ctx, output, count, out, err));
    for (size_t i = 0; i < output->child_count; i++) {
        hudic_column *column = &out->children[i];
        if (count == spilled->length) {
            HUDIC_TRY(hudic_column_share(ctx, &spilled->children[i], column, err));
            column->field = &output->children[i];
            continue;
        }
        HUDIC_TRY(hudic_column_init(ctx, &output->children[i], column, err));
        HUDIC_TRY(hudic_column_append_range(ctx, column, &spilled->children[i], first, count, err));
    }
    return HUDIC_OK;
}

hudic_status hudic_spilled_rows_read(const hudic_spilled_rows *rows, size_t chunk,
                                     hudic_tagged_consumer consume, void *state, hudic_error *err) {
    hudic_partition_chunk at = rows->chunks.items[chunk];
    HUDIC_TRY(hudic_check_cancelled(rows->partitions.config.ctx, err));
    hudic_column spilled = {0};
    hudic_status status = hudic_spill_group_read(at.group, at.index, NULL, &spilled, err);
    for (size_t first = 0, end = 0; status == HUDIC_OK && end < spilled.length; first = end) {
        const uint32_t *tags =
            (const uint32_t *)spilled.children[rows->schema.child_count - 1].values;
        while (end < spilled.length && tags[end] == tags[first])
            end++;
        hudic_column batch = {0};
        status = take_run(rows, &spilled, first, end - first, &batch, err);
        if (status == HUDIC_OK) status = consume(state, tags[first], &batch, err);
        hudic_column_release(&batch);
    }
    hudic_column_release(&spilled);
    return status;
}
