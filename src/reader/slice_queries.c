/* What change feeds and CDC queries ask about a slice, other than its rows. */
#include "base/dcheck.h"
#include "column/arrow/arrow.h"
#include "reader/buffered_input.h"

/* ---- Headers and footers ---- */

hudic_status hudic_reader_count_records(const hudic_reader *reader, const hudic_slice_read *read,
                                        hudic_decode_scratch *scratch, uint64_t *count,
                                        hudic_error *err) {
    hudic_open_slice slice;
    hudic_status status = hudic_slice_open(reader, read, scratch, &slice, err);
    *count = (uint64_t)slice.base_rows + slice.record_count;
    hudic_slice_close(&slice);
    return status;
}

hudic_status
hudic_reader_any_stored_schema(const hudic_reader *reader, const hudic_slice_read *read,
                               hudic_decode_scratch *scratch,
                               bool (*test)(const void *state, const hudic_field *stored),
                               const void *state, bool *found, hudic_error *err) {
    hudic_open_slice slice;
    hudic_status status = hudic_slice_open(reader, read, scratch, &slice, err);
    *found = false;
    for (size_t i = 0; status == HUDIC_OK && !*found && i <= slice.block_count; i++) {
        const hudic_field *stored = i ? slice.blocks[i - 1].stored : slice.base.stored;
        *found = stored && test(state, stored);
    }
    hudic_slice_close(&slice);
    return status;
}

/* ---- The keys in log blocks ---- */

typedef struct {
    hudic_key_consumer consume;
    void *state;
} key_sink;

static hudic_status consume_keys(void *state, hudic_keyed_batch *keyed, hudic_error *err) {
    const key_sink *sink = state;
    return sink->consume(sink->state, &keyed->keys, err);
}

static hudic_status read_block_keys(key_sink *sink, const hudic_open_slice *slice, size_t first,
                                    hudic_decode_scratch *scratch, hudic_error *err) {
    hudic_pass pass;
    hudic_status status = hudic_pass_start_only(slice, &pass, err);
    for (size_t i = first; status == HUDIC_OK && i < slice->block_count; i++)
        status = hudic_keyed_batch_read_block(&pass, &slice->blocks[i], scratch,
                                              slice->reader->no_columns, consume_keys, sink, err);
    hudic_pass_release(&pass);
    return status;
}

static size_t count_shared_blocks(const hudic_open_slice *a, const hudic_open_slice *b) {
    size_t count = 0;
    while (count < a->block_count && count < b->block_count &&
           a->blocks[count].block->offset == b->blocks[count].block->offset &&
           !strcmp(a->blocks[count].path, b->blocks[count].path))
        count++;
    return count;
}

hudic_status hudic_reader_diff_log_keys(const hudic_reader *reader, const hudic_slice_read *older,
                                        const hudic_slice_read *newer,
                                        hudic_decode_scratch *scratch, hudic_key_consumer consume,
                                        void *state, bool *differ, hudic_error *err) {
    HUDIC_DCHECK(reader->min_passes == 1);
    /* Without their base file, blocks give keys and not positions. */
    hudic_slice logs[] = {*older->slice, *newer->slice};
    hudic_slice_read reads[] = {*older, *newer};
    for (size_t i = 0; i < HUDIC_COUNT_OF(reads); i++) {
        logs[i].base = (hudic_data_file){0};
        reads[i].slice = &logs[i];
    }
    hudic_open_slice a, b = {0};
    hudic_status status = hudic_slice_open(reader, &reads[0], scratch, &a, err);
    if (status == HUDIC_OK) status = hudic_slice_open(reader, &reads[1], scratch, &b, err);
    if (status == HUDIC_OK) {
        key_sink sink = {consume, state};
        size_t shared = count_shared_blocks(&a, &b);
        *differ = shared < a.block_count || shared < b.block_count;
        status = read_block_keys(&sink, &a, shared, scratch, err);
        if (status == HUDIC_OK) status = read_block_keys(&sink, &b, shared, scratch, err);
    }
    hudic_slice_close(&a);
    hudic_slice_close(&b);
    return status;
}

/* ---- Replaying logs ---- */

hudic_status hudic_reader_replay_logs(const hudic_reader *reader, const hudic_slice_read *logs,
                                      const hudic_keyed_rows *base, size_t base_count,
                                      hudic_decode_scratch *scratch, hudic_column *out,
                                      hudic_error *err) {
    HUDIC_DCHECK(reader->min_passes == 1 && !logs->slice->base.path);
    hudic_open_slice slice;
    hudic_pass pass = {0};
    hudic_buffered_input buffered = {0};
    *out = (hudic_column){0};
    hudic_status status = hudic_slice_open(reader, logs, scratch, &slice, err);
    if (status == HUDIC_OK) status = hudic_pass_start_only(&slice, &pass, err);
    if (status == HUDIC_OK)
        status = hudic_buffered_input_read_all(&pass, base, base_count, scratch, &buffered, err);
    if (status == HUDIC_OK) status = hudic_merger_run(reader->merger, &buffered.inputs, out, err);
    if (status == HUDIC_OK)
        hudic_count(reader->ctx, HUDIC_COUNTER_LOG_RECORDS, buffered.log_records);
    hudic_buffered_input_release(&buffered);
    hudic_pass_release(&pass);
    hudic_slice_close(&slice);
    return status;
}
