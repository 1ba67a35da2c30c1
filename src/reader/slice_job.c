/* The job that reads one slice, as a sequence of stages for the scheduler. Each `start_` function
 * sets up one stage and names the next.
 *
 *   no logs                  EMIT
 *   a merger that streams    BUILD -> PROBE -> APPLY_BASE -> BUFFER -> EMIT    for each pass
 *   any other merger         COLLECT -> EMIT_MERGED                            for each pass
 *
 * SPILL        Comes once, before a pass, if too many passes are left. Those then read only their
 *              own log records, as spill/log_spill.h describes.
 * SELECT_KEYS  Comes first in a pass that selects its keys, as key_selection.h describes.
 * BUILD        Decodes the keys and the merger's columns of the log blocks in parallel, and adds
 *              them to the merge in log order.
 * PROBE        Looks up each base row's record key or position. Skipped, with APPLY_BASE, if there
 *              are no base rows or nothing for them to match.
 * APPLY_BASE   Decodes the merger's columns of the base rows that matched, and merges them. A
 *              position cannot repeat, so when merging by position this is part of PROBE.
 * BUFFER       Decodes the log records that are needed to assemble rows from several versions.
 * EMIT         Decodes, filters and emits the rows that survive. In the last pass of a slice that
 *              `drops_logs` it is two stages: for the logs, and then for the base file.
 * COLLECT      Decodes all rows of the pass into memory.
 * EMIT_MERGED  Calls the merger on them, and emits its result in batches.
 *
 * 1. A pass covers a range of keys, and all versions of a key are in the same pass.
 * 2. No row is emitted before a pass's last stage. So if an earlier stage runs out of memory, its
 *    remaining items do nothing, and the pass starts again with half its keys.
 * 3. A pass that has started to emit is never restarted.
 * 4. A base row that no change touches is decoded once. A pass that has a range of them emits it
 *    whole, and passes by hash leave them to the last.
 * 5. Only `advance` changes the job's own members, and no step runs at the same time. */
#include "base/dcheck.h"
#include "reader/buffered_input.h"
#include "reader/emit.h"
#include "reader/key_selection.h"
#include "reader/merged_order.h"
#include "reader/prefetch/slices.h"
#include "reader/pushdown.h"
#include "reader/source/rebase.h"
#include "reader/spill/log_spill.h"
#include "reader/streamed_input.h"
#include "reader/unchanged.h"

typedef struct slice_job slice_job;
typedef hudic_status (*phase)(slice_job *job, hudic_stage *next, hudic_error *err);

struct slice_job {
    hudic_job job;
    const hudic_reader *reader;
    hudic_slice_read read;
    hudic_open_slice slice;
    hudic_pass pass;
    bool has_begun, is_emitting;
    phase next_phase; /* what sets up the next stage; NULL: there is none */

    hudic_log_spill *spill; /* set once spilling has been tried */
    size_t built_blocks;    /* of the current pass */
    hudic_key_selection selection;
    hudic_streamed_input streamed;
    hudic_emitter emitter;

    hudic_buffered_input buffered;
    hudic_column merged;
    uint32_t *merged_order; /* the rows of `merged` to emit; NULL: as they are */
    size_t merged_step;
};

static hudic_status start_pass(slice_job *job, hudic_stage *next, hudic_error *err);

static void end_pass(slice_job *job) {
    hudic_emitter_end_pass(&job->emitter);
    hudic_streamed_input_release(&job->streamed);
    hudic_buffered_input_release(&job->buffered);
    hudic_column_release(&job->merged);
    hudic_key_selection_release(&job->selection);
    hudic_free(job->merged_order);
    job->merged_order = NULL;
    if (job->spill) hudic_log_spill_end_pass(job->spill);
}

/* Completes the stage that emits a pass, and names what follows it. Only now is the pass counted,
 * since it can no longer be restarted. */
static void plan_next_pass(slice_job *job, size_t log_records, hudic_stage *emitting) {
    HUDIC_DCHECK(!job->pass.range.overflowed);
    job->is_emitting = emitting->emits = true;
    hudic_count(job->reader->ctx, HUDIC_COUNTER_MERGE_PASSES, 1);
    hudic_count(job->reader->ctx, HUDIC_COUNTER_LOG_RECORDS, log_records);
    emitting->shows_progress = hudic_passes_is_last(&job->pass.range);
    job->next_phase = emitting->shows_progress ? NULL : start_pass;
}

/* ---- With a merger that streams ---- */

static const uint8_t *base_merge_mask(const slice_job *job) {
    return hudic_merger_columns(job->reader->merger, HUDIC_BATCH_SETTLED);
}

/* Columns that are decoded to merge and again to output are decompressed once, if there is room. */
static void cache_pages(const slice_job *job, hudic_context *budget) {
    const hudic_reader *reader = job->reader;
    const hudic_row_source *base = &job->slice.base;

    for (size_t i = 0; job->slice.base_rows && i < reader->schema.child_count; i++) {
        bool merges = base_merge_mask(job)[i] ||
                      (reader->key_mask[i] && job->slice.match_mode == HUDIC_MATCH_RECORD_KEY);
        if (merges && reader->filter_output_mask[i]) hudic_row_source_cache_pages(base, i, budget);
    }
}

static hudic_status emit_step(hudic_job *self, hudic_worker *worker, void **local_state,
                              size_t item, hudic_error *err) {
    return hudic_emitter_emit(&((slice_job *)self)->emitter, worker, local_state, item, err);
}

static void count_edits(const slice_job *job, hudic_slice_counts *counts) {
    for (size_t item = 0; item < job->emitter.base_items; item++) {
        hudic_base_edits edits = hudic_stream_merge_base_edits(job->streamed.merge, item);
        counts->updates += edits.merged_count;
        counts->deletes += edits.count - edits.merged_count;
    }
    if (!hudic_passes_is_only(&job->pass.range)) return;
    const hudic_merge_result *result = job->emitter.result;
    counts->max_rows = counts->base_rows - counts->deletes + result->log_only_count;
    for (size_t word = 0; word * 64 < counts->log_records; word++)
        counts->max_rows += (uint64_t)__builtin_popcountll(result->whole_records[word]);
}

static hudic_status emit_logs_step(hudic_job *self, hudic_worker *worker, void **local_state,
                                   size_t item, hudic_error *err) {
    return emit_step(self, worker, local_state, ((slice_job *)self)->emitter.base_items + item,
                     err);
}

static hudic_status start_emitting_base(slice_job *job, hudic_stage *next, hudic_error *err) {
    (void)err;
    hudic_slice_drop_logs(&job->slice);
    *next = hudic_base_stage(&job->slice, job->emitter.item_rows, job->reader->filter_output_mask);
    next->step = emit_step;
    next->emits = next->shows_progress = true;
    job->next_phase = NULL;
    return HUDIC_OK;
}

/* Cuts the last stage to the rows of the logs. Those of the base file get a stage after it. */
static void emit_logs_first(slice_job *job, hudic_stage *emitting) {
    emitting->items -= job->emitter.base_items;
    emitting->grouped_items = 0;
    emitting->step = emit_logs_step;
    emitting->shows_progress = false;
    job->next_phase = start_emitting_base;
}

static hudic_status start_emitting(slice_job *job, hudic_stage *next, hudic_error *err) {
    (void)err;
    if (hudic_passes_is_last(&job->pass.range)) cache_pages(job, NULL);
    if (job->read.counts) count_edits(job, job->read.counts);
    *next = hudic_emitter_stage(&job->emitter);
    next->step = emit_step;
    plan_next_pass(job, job->streamed.log_records, next);
    if (job->slice.drops_logs && !job->next_phase) emit_logs_first(job, next);
    return HUDIC_OK;
}

static hudic_status buffer_step(hudic_job *self, hudic_worker *worker, void **local_state,
                                size_t item, hudic_error *err) {
    slice_job *job = (slice_job *)self;
    if (job->pass.range.overflowed) return HUDIC_OK;
    return hudic_passes_retry_if_over_budget(
        &job->pass.range,
        hudic_emitter_buffer(&job->emitter, &worker->scratch, local_state, item, err));
}

static hudic_status start_buffering(slice_job *job, hudic_stage *next, hudic_error *err) {
    HUDIC_TRY(hudic_emitter_start_pass(&job->emitter, &job->pass, job->streamed.merge, err));
    if (job->pass.is_spilled)
        HUDIC_TRY(hudic_log_spill_direct_emitter(job->spill, &job->emitter, err));
    *next = (hudic_stage){.items =
                              job->emitter.result->needed_records ? job->emitter.log_item_count : 0,
                          .step = buffer_step,
                          .close_local_state = hudic_row_cursor_close,
                          .local_state_bytes = job->emitter.log_cursor_bytes};
    job->next_phase = start_emitting;
    return HUDIC_OK;
}

static hudic_status match_item(slice_job *job, hudic_worker *worker, void **local_state,
                               size_t item, bool probes, bool applies, hudic_error *err) {
    hudic_row_cursor *base;
    size_t first = item * job->emitter.item_rows, count = job->emitter.item_rows;
    if (job->pass.range.overflowed || !hudic_pass_clip(&job->pass, &first, &count)) return HUDIC_OK;
    if (job->slice.match_mode == HUDIC_MATCH_RECORD_KEY &&
        !hudic_slice_mark_key_zones(&job->slice, first, count, NULL))
        return HUDIC_OK;
    hudic_status status = hudic_row_cursor_for_task(local_state, &job->slice.base, &base, err);
    if (status == HUDIC_OK && probes)
        status = hudic_streamed_input_probe(&job->streamed, base, &worker->scratch, item, err);
    if (status == HUDIC_OK && applies)
        status = hudic_streamed_input_apply(&job->streamed, base, &worker->scratch, item, err);
    return hudic_passes_retry_if_over_budget(&job->pass.range, status);
}

static hudic_status probe_step(hudic_job *self, hudic_worker *worker, void **local_state,
                               size_t item, hudic_error *err) {
    slice_job *job = (slice_job *)self;
    return match_item(job, worker, local_state, item, true,
                      job->slice.match_mode != HUDIC_MATCH_RECORD_KEY, err);
}

static hudic_status apply_step(hudic_job *self, hudic_worker *worker, void **local_state,
                               size_t item, hudic_error *err) {
    return match_item((slice_job *)self, worker, local_state, item, false, true, err);
}

static hudic_status start_applying(slice_job *job, hudic_stage *next, hudic_error *err) {
    hudic_stream_merge_end_probe(job->streamed.merge);
    if (job->slice.match_mode != HUDIC_MATCH_RECORD_KEY) return start_buffering(job, next, err);
    *next = hudic_base_stage(&job->slice, job->emitter.item_rows, base_merge_mask(job));
    next->step = apply_step;
    job->next_phase = start_buffering;
    return HUDIC_OK;
}

static hudic_status start_probing(slice_job *job, hudic_stage *next, hudic_error *err) {
    bool by_key = job->slice.match_mode == HUDIC_MATCH_RECORD_KEY;
    if (!hudic_stream_merge_needs_probe(job->streamed.merge) || !job->slice.base_rows)
        return start_buffering(job, next, err);
    HUDIC_TRY(hudic_stream_merge_end_build(job->streamed.merge, err));
    cache_pages(job, job->reader->page_budget);
    *next = hudic_base_stage(&job->slice, job->emitter.item_rows,
                             by_key ? job->reader->key_mask : base_merge_mask(job));
    next->step = probe_step;
    job->next_phase = start_applying;
    return HUDIC_OK;
}

static hudic_status load_step(hudic_job *self, hudic_worker *worker, void **local_state,
                              size_t item, hudic_error *err) {
    (void)local_state;
    slice_job *job = (slice_job *)self;
    return hudic_passes_retry_if_over_budget(
        &job->pass.range, hudic_streamed_input_load(&job->streamed, &worker->scratch, item, err));
}

static hudic_status add_step(hudic_job *self, size_t item, hudic_error *err) {
    slice_job *job = (slice_job *)self;
    if (job->pass.range.overflowed) return HUDIC_OK;
    job->built_blocks = item + 1;
    return hudic_passes_retry_if_over_budget(&job->pass.range,
                                             hudic_streamed_input_add(&job->streamed, item, err));
}

static hudic_status start_building(slice_job *job, hudic_stage *next, hudic_error *err) {
    HUDIC_TRY(hudic_streamed_input_start(&job->pass, job->emitter.item_rows, &job->streamed, err));
    size_t cursor =
        hudic_block_cursor_bytes(job->pass.blocks, job->pass.block_count,
                                 hudic_merger_columns(job->reader->merger, HUDIC_BATCH_CHANGES));
    *next = (hudic_stage){.items = job->pass.block_count,
                          .step = load_step,
                          .finish_in_order = add_step,
                          .local_state_bytes =
                              cursor + HUDIC_MIN(job->job.work, 2 * job->reader->batch_bytes)};
    job->next_phase = start_probing;
    return HUDIC_OK;
}

/* ---- With any other merger ---- */

static hudic_status take_merged(const slice_job *job, size_t column, size_t first, size_t count,
                                hudic_column *out, hudic_error *err) {
    hudic_context *ctx = job->reader->ctx;
    const hudic_column *merged = &job->merged.children[column];
    return job->merged_order
               ? hudic_column_append_rows(ctx, out, merged, job->merged_order + first, count, err)
               : hudic_column_append_range(ctx, out, merged, first, count, err);
}

static hudic_status emit_merged_step(hudic_job *self, hudic_worker *worker, void **local_state,
                                     size_t item, hudic_error *err) {
    (void)local_state;
    const slice_job *job = (slice_job *)self;
    const hudic_reader *reader = job->reader;
    size_t first = item * job->merged_step;
    size_t count = HUDIC_MIN(job->merged_step, job->merged.length - first);
    hudic_column batch;
    hudic_status status = hudic_batch_init(reader->ctx, &reader->schema, count, &batch, err);
    for (size_t i = 0; status == HUDIC_OK && i < reader->schema.child_count; i++) {
        if (!reader->filter_output_mask[i]) continue;
        status =
            hudic_column_init(reader->ctx, &reader->schema.children[i], &batch.children[i], err);
        if (status == HUDIC_OK) status = take_merged(job, i, first, count, &batch.children[i], err);
    }
    if (status == HUDIC_OK) status = hudic_pushdown_batch(reader, &batch, err);
    if (status == HUDIC_OK) return hudic_reader_emit(reader, worker, &batch, err);
    hudic_column_release(&batch);
    return status;
}

static hudic_status start_emitting_merged(slice_job *job, hudic_stage *next, hudic_error *err) {
    const hudic_reader *reader = job->reader;
    HUDIC_TRY(hudic_buffered_input_finish(&job->buffered, err));
    HUDIC_TRY_CTX(hudic_merger_run(reader->merger, &job->buffered.inputs, &job->merged, err), err,
                  "%s/%s", hudic_store_location(reader->plan->store), job->slice.blocks->path);
    if (reader->keeps_base_order)
        HUDIC_TRY(hudic_merged_order(&job->buffered, &job->merged, &job->merged_order,
                                     job->read.counts, err));
    size_t log_records = job->buffered.log_records;
    hudic_buffered_input_release(&job->buffered);
    size_t row_bytes = hudic_column_size(&job->merged) / HUDIC_MAX(job->merged.length, 1) + 1;
    job->merged_step = HUDIC_MAX(HUDIC_MIN(reader->batch_rows, reader->batch_bytes / row_bytes), 1);
    *next = (hudic_stage){.items = (job->merged.length + job->merged_step - 1) / job->merged_step,
                          .step = emit_merged_step,
                          .local_state_bytes = row_bytes * job->merged_step};
    plan_next_pass(job, log_records, next);
    return HUDIC_OK;
}

static hudic_status collect_step(hudic_job *self, hudic_worker *worker, void **local_state,
                                 size_t item, hudic_error *err) {
    slice_job *job = (slice_job *)self;
    if (job->pass.range.overflowed) return HUDIC_OK;
    return hudic_passes_retry_if_over_budget(
        &job->pass.range,
        hudic_buffered_input_read(&job->buffered, &worker->scratch, local_state, item, err));
}

static hudic_status start_collecting(slice_job *job, hudic_stage *next, hudic_error *err) {
    HUDIC_TRY(hudic_buffered_input_start(&job->pass, &job->buffered, err));
    *next = hudic_buffered_input_stage(&job->buffered);
    next->step = collect_step;
    job->next_phase = start_emitting_merged;
    return HUDIC_OK;
}

/* ---- The job ---- */

static hudic_status start_merging(slice_job *job, hudic_stage *next, hudic_error *err) {
    if (job->pass.selects_keys) hudic_key_selection_finish(&job->selection, &job->pass);
    return hudic_merger_streams(job->reader->merger) ? start_building(job, next, err)
                                                     : start_collecting(job, next, err);
}

static hudic_status select_step(hudic_job *self, hudic_worker *worker, void **local_state,
                                size_t item, hudic_error *err) {
    slice_job *job = (slice_job *)self;
    if (job->pass.range.overflowed) return HUDIC_OK;
    return hudic_passes_retry_if_over_budget(
        &job->pass.range,
        hudic_key_selection_read(&job->selection, &worker->scratch, local_state, item, err));
}

static hudic_status start_excluding(slice_job *job, hudic_stage *next, hudic_error *err) {
    HUDIC_TRY(hudic_key_selection_start_excluding(&job->selection, next, err));
    next->step = select_step;
    job->next_phase = start_merging;
    return HUDIC_OK;
}

static hudic_status start_selecting(slice_job *job, hudic_stage *next, hudic_error *err) {
    HUDIC_TRY(hudic_key_selection_start(&job->pass, &job->selection, next, err));
    next->step = select_step;
    job->next_phase = start_excluding;
    return HUDIC_OK;
}

static hudic_status spill_step(hudic_job *self, hudic_worker *worker, void **local_state,
                               size_t item, hudic_error *err) {
    (void)local_state;
    return hudic_log_spill_step(((slice_job *)self)->spill, &worker->scratch, item, err);
}

static hudic_status go_on_spilling(slice_job *job, hudic_stage *next, hudic_error *err) {
    HUDIC_TRY(hudic_log_spill_advance(job->spill, next, err));
    if (next->items) next->step = spill_step;
    job->next_phase = next->items ? go_on_spilling : start_pass;
    return HUDIC_OK;
}

/* A BUILD that overflowed early tells that half of its keys will not fit either. */
static size_t estimate_passes_left(const slice_job *job) {
    const hudic_open_slice *slice = &job->slice;
    size_t left = hudic_passes_left(&job->pass.range);
    if (!job->built_blocks || job->built_blocks >= slice->block_count) return left;
    const hudic_row_source *failed = &slice->blocks[job->built_blocks];
    return HUDIC_MAX(left, left * slice->record_count / 2 / (failed->first_id + failed->rows + 1));
}

static bool should_spill(const slice_job *job) {
    return !job->spill && (job->pass.goes_by_rows || !job->pass.range.first) &&
           estimate_passes_left(job) > job->reader->max_passes;
}

static hudic_status start_pass(slice_job *job, hudic_stage *next, hudic_error *err) {
    HUDIC_DCHECK(!job->is_emitting || !job->pass.range.overflowed);
    job->is_emitting = false;
    end_pass(job);
    HUDIC_TRY(hudic_pass_start(&job->pass, err));
    if (should_spill(job)) {
        HUDIC_TRY(hudic_log_spill_open(&job->pass, &job->spill, err));
        return go_on_spilling(job, next, err);
    }
    job->built_blocks = 0;
    if (job->pass.is_spilled) HUDIC_TRY(hudic_log_spill_start_pass(job->spill, err));
    return job->pass.selects_keys ? start_selecting(job, next, err) : start_merging(job, next, err);
}

static hudic_status open_files(slice_job *job, hudic_worker *worker, hudic_error *err) {
    if (job->slice.reader) return HUDIC_OK;
    return hudic_slice_prefetcher_open(job->reader->prefetcher, job->reader, &job->read,
                                       &worker->scratch, &job->slice, err);
}

static hudic_status count_input(const hudic_open_slice *slice, hudic_slice_counts *out,
                                hudic_error *err) {
    *out = (hudic_slice_counts){.base_rows = slice->base_rows,
                                .log_records = slice->record_count,
                                .log_blocks = slice->block_count,
                                .max_rows = slice->base_rows + slice->record_count};
    return hudic_rebase_knows_calendar(&slice->base, &out->knows_calendar, err);
}

static hudic_status begin(slice_job *job, hudic_worker *worker, hudic_stage *next,
                          hudic_error *err) {
    job->has_begun = true;
    HUDIC_TRY(open_files(job, worker, err));
    job->job.held_bytes = job->slice.held_bytes + job->slice.cursor_excess;
    if (job->read.counts) HUDIC_TRY(count_input(&job->slice, job->read.counts, err));
    bool streams = !job->slice.block_count || hudic_merger_streams(job->reader->merger);
    if (streams) HUDIC_TRY(hudic_emitter_open(&job->slice, &job->emitter, err));
    if (job->slice.block_count) {
        hudic_pass_init(&job->slice, streams ? 1 : hudic_buffered_input_passes(&job->slice),
                        &job->pass);
        job->next_phase = start_pass;
    } else {
        *next = hudic_emitter_stage(&job->emitter);
        next->step = emit_step;
        next->emits = next->shows_progress = true;
    }
    return HUDIC_OK;
}

static hudic_status advance(hudic_job *self, hudic_worker *worker, hudic_stage *next,
                            hudic_error *err) {
    slice_job *job = (slice_job *)self;
    if (!job->has_begun) HUDIC_TRY(begin(job, worker, next, err));
    while (job->next_phase && !next->step) {
        phase next_phase = job->pass.range.overflowed ? start_pass : job->next_phase;
        HUDIC_TRY(hudic_passes_retry_if_over_budget(&job->pass.range, next_phase(job, next, err)));
    }
    bool emits_all = next->step == emit_step &&
                     (!job->slice.block_count || hudic_passes_is_only(&job->pass.range));
    if (!emits_all || !job->read.chunk_taker.take) return HUDIC_OK;
    return hudic_emitter_offer_chunks(&job->emitter, &job->read.chunk_taker, err);
}

static void close_job(hudic_job *self) {
    slice_job *job = (slice_job *)self;
    end_pass(job);
    hudic_emitter_close(&job->emitter);
    hudic_log_spill_close(job->spill);
    hudic_pass_release(&job->pass);
    hudic_slice_prefetcher_close(job->reader->prefetcher, &job->slice);
    hudic_free(job);
}

hudic_status hudic_reader_start(const hudic_reader *reader, const hudic_slice_read *read,
                                hudic_job **out, hudic_error *err) {
    slice_job *job = hudic_calloc(reader->ctx, 1, sizeof *job);
    *out = job ? &job->job : NULL;
    if (!job) return hudic_no_memory(reader->ctx, err);
    job->job =
        (hudic_job){.advance = advance, .close = close_job, .work = hudic_slice_bytes(read->slice)};
    job->reader = reader;
    job->read = *read;
    return HUDIC_OK;
}

static uint64_t decoded_bytes(const hudic_row_source *source, size_t rows) {
    return rows ? (uint64_t)rows *
                      hudic_row_source_row_bytes(source, source->reader->filter_output_mask)
                : 0;
}

hudic_status hudic_reader_estimate_bytes(hudic_job *self, hudic_worker *worker, uint64_t *bytes,
                                         hudic_error *err) {
    slice_job *job = (slice_job *)self;
    const hudic_open_slice *slice = &job->slice;
    HUDIC_TRY(open_files(job, worker, err));
    *bytes = decoded_bytes(&slice->base, slice->base_rows);
    for (size_t i = 0; i < slice->block_count; i++)
        *bytes += decoded_bytes(&slice->blocks[i], slice->blocks[i].rows);
    return HUDIC_OK;
}
