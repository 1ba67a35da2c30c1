/* The two jobs of a changed partition. The first compares its snapshots, and emits the deletes and
 * updates. The second emits the inserts, and starts only when the first jobs of all partitions have
 * ended, so that a key which moves, or which is there many times, is deleted before it is inserted.
 *
 * A comparison has these phases, for each pass:
 *
 *   COLLECT   decides how each file group is read, and collects the keys of new log blocks
 *   BUILD     adds the old rows to the diff table
 *   PROBE     probes it with the new rows, and adds the new keys that SEARCH must look for
 *   SEARCH    looks for further copies of the keys that differ, among the rows that were not read
 *   EMIT_OLD  emits the deletes, and the old rows of updates
 *   EMIT_NEW  emits the updates, and sets the inserts aside
 *
 * If too many passes are left, a job first spills its rows, as feed_spill.c describes.
 *
 * The second job emits what was set aside. If that did not fit, it builds a table of the old keys
 * and emits the new rows that miss it. If repeated keys differ, it repeats the comparison instead.
 *
 * 1. Nothing is emitted before PROBE has ended, so a pass that is out of memory can start again.
 * 2. The changes of a key do not depend on the other keys of its pass, so the two jobs agree
 *    however each of them divides the keys.
 * 3. Rows are kept for the emitting phases if they fit in their budget, and else are read again.
 * 4. A group whose two slices share files keeps their bytes for the whole job, as far as they fit.
 */
#include "changes/feed/job.h"
#include "exec/memory_budget.h"

static void clear_pass(hudic_feed_job *job) {
    hudic_batch_list_release(&job->old_rows);
    hudic_batch_list_release(&job->updates);
    hudic_batch_list_release(&job->inserts);
    hudic_diff_table_clear(&job->diff);
    hudic_key_table_release(job->log_keys);
    job->log_keys = NULL;
    job->repeats_differ = false;
}

/* ---- Reading ---- */

/* Reads the rows that are compared, in the groups that pass `is_wanted`, or all if that is NULL.
 * A group with further copies is read in full. */
static hudic_status read_side(hudic_feed_job *job, bool newer, const hudic_keyed_reader *reader,
                              hudic_consumer consume, hudic_group_test is_wanted,
                              hudic_error *err) {
    bool is_spilled = job->spill.state == HUDIC_SPILLED;
    job->reader = reader;
    if (is_spilled)
        hudic_feed_spill_read(job, newer ? HUDIC_NEW_ROWS : HUDIC_OLD_ROWS, consume, is_wanted);
    for (size_t i = 0; i < job->partition->pair_count; i++) {
        const hudic_feed_group *group = &job->groups[i];
        const hudic_key_table *keys = group->extent == HUDIC_LOG_KEYS ? job->log_keys : NULL;
        if (group->has_copies)
            HUDIC_TRY(hudic_feed_read_group(job, i, newer, NULL, consume, err));
        else if (!is_spilled && group->extent != HUDIC_NO_ROWS && (!is_wanted || is_wanted(group)))
            HUDIC_TRY(hudic_feed_read_group(job, i, newer, keys, consume, err));
    }
    return HUDIC_OK;
}

/* What is computed for each row of a batch. Release it also after a failure. */
typedef struct {
    hudic_column keys;
    hudic_row_hash *hashes; /* NULL unless the rows are compared */
    uint32_t *key_ids;      /* in the diff table */
    uint8_t *types;
} keyed_rows;

static void release_keyed_rows(keyed_rows *keyed) {
    hudic_column_release(&keyed->keys);
    hudic_free(keyed->hashes);
    hudic_free(keyed->key_ids);
    hudic_free(keyed->types);
}

/* Drops the rows of other passes, and leaves `key_ids` and `types` to be filled. */
static hudic_status compute_keys(const hudic_feed_job *job, const hudic_read *read,
                                 hudic_column *batch, keyed_rows *out, hudic_error *err) {
    hudic_context *ctx = job->compound.ctx;
    *out = (keyed_rows){0};
    HUDIC_TRY(hudic_keyed_reader_keys(job->reader, read->slice, batch, &out->keys, err));
    HUDIC_TRY(hudic_passes_keep_keys(ctx, &job->compound.passes, &out->keys, batch, err));
    out->key_ids = hudic_alloc(ctx, batch->length, sizeof *out->key_ids);
    out->types = hudic_alloc(ctx, batch->length, 1);
    if (!out->key_ids || !out->types) return hudic_no_memory(ctx, err);
    if (!job->hashes_rows || job->reader != &job->feed->compare_reader) return HUDIC_OK;
    return hudic_row_hash_batch(ctx, batch, job->feed->compared, &out->hashes, err);
}

static hudic_status look_up(const hudic_feed_job *job, const hudic_read *read, hudic_column *batch,
                            keyed_rows *out, hudic_error *err) {
    HUDIC_TRY(compute_keys(job, read, batch, out, err));
    if (job->diff.count)
        hudic_key_table_find(job->diff.keys, &out->keys, out->key_ids);
    else
        memset(out->key_ids, 0xff, batch->length * sizeof *out->key_ids); /* HUDIC_NO_KEY */
    return HUDIC_OK;
}

/* Sets `types` to 1 for the rows that BUILD and PROBE have also read, and to 0 for the rest.
 */
static hudic_status mark_compared(const hudic_feed_job *job, const hudic_read *read,
                                  keyed_rows *keyed, hudic_error *err) {
    size_t count = keyed->keys.length;
    hudic_group_extent extent = job->groups[read->tag].extent;
    memset(keyed->types, extent == HUDIC_ALL_ROWS, count);
    if (extent != HUDIC_LOG_KEYS) return HUDIC_OK;
    if (job->spill.state != HUDIC_SPILLED)
        return hudic_key_table_mark(job->compound.ctx, job->log_keys, &keyed->keys, keyed->types,
                                    err);
    hudic_key_filter_mark(&job->spill.log_keys, &keyed->keys, keyed->types);
    return HUDIC_OK;
}

/* ---- EMIT_NEW ---- */

static hudic_status emit_new_batch(const hudic_read *read, hudic_column *batch, hudic_error *err) {
    const hudic_feed_job *job = (hudic_feed_job *)read->compound;
    hudic_change_type wanted =
        job->kind == HUDIC_COMPARES ? HUDIC_CHANGE_UPDATE : HUDIC_CHANGE_INSERT;
    bool has_copies = job->groups[read->tag].has_copies;
    keyed_rows keyed;
    hudic_status status = look_up(job, read, batch, &keyed, err);
    if (status == HUDIC_OK && has_copies) status = mark_compared(job, read, &keyed, err);
    for (size_t row = 0; status == HUDIC_OK && row < batch->length; row++) {
        uint32_t key_id = keyed.key_ids[row];
        bool is_emitted = key_id == HUDIC_NO_KEY
                              ? wanted == HUDIC_CHANGE_INSERT && (!has_copies || keyed.types[row])
                              : job->kind != HUDIC_INSERTS_NEW_KEYS &&
                                    hudic_diff_table_new_type(&job->diff, key_id) == wanted;
        keyed.types[row] = (uint8_t)(is_emitted ? wanted : HUDIC_CHANGE_NONE);
    }
    if (status == HUDIC_OK)
        status = hudic_feed_emit(job->feed, job->partition, job->reader, read->worker, batch,
                                 keyed.types, err);
    release_keyed_rows(&keyed);
    return status;
}

static hudic_status emit_from_file(const hudic_feed *feed, hudic_spill_extent extent,
                                   hudic_worker *worker, hudic_error *err) {
    hudic_column batch;
    hudic_status status = hudic_column_init(feed->context.ctx, &feed->output, &batch, err);
    if (status == HUDIC_OK)
        status = hudic_spill_file_read(feed->deferred_file, extent, &batch, err);
    if (status == HUDIC_OK) return worker->emit(worker, &batch, err);
    hudic_column_release(&batch);
    return status;
}

/* The updates of the first job, or the deferred inserts of the second. */
static hudic_status emit_listed(hudic_job *self, hudic_worker *worker, void **local_state,
                                size_t item, hudic_error *err) {
    (void)local_state;
    hudic_feed_job *job = (hudic_feed_job *)self;
    hudic_batch_list *list = job->kind == HUDIC_COMPARES ? &job->updates : &job->deferred->rows;
    if (list->items[item].extent.size)
        return emit_from_file(job->feed, list->items[item].extent, worker, err);
    hudic_column batch = list->items[item].batch;
    list->items[item].batch = (hudic_column){0};
    return worker->emit(worker, &batch, err);
}

static bool has_updates(const hudic_feed_group *group) {
    return group->has_updates;
}

static hudic_status start_emitting_new(hudic_compound_job *compound, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)compound;
    const hudic_keyed_reader *reader = &job->feed->output_reader;
    compound->next_phase = hudic_compound_job_end_pass;
    if (job->kind != HUDIC_COMPARES) return read_side(job, true, reader, emit_new_batch, NULL, err);
    hudic_batch_list_release(&job->old_rows);
    hudic_feed_defer(job->feed, &job->inserts, job->repeats_differ, job->deferred);
    if (job->updates.is_dropped)
        return read_side(job, true, reader, emit_new_batch, has_updates, err);
    *compound->stage = (hudic_stage){.items = job->updates.count, .step = emit_listed};
    return HUDIC_OK;
}

/* ---- EMIT_OLD ---- */

static uint8_t old_type(const hudic_feed_job *job, uint32_t key_id) {
    hudic_change_type type = hudic_diff_table_old_type(&job->diff, key_id);
    return (uint8_t)(type == HUDIC_CHANGE_DELETE || job->feed->gives_before ? type
                                                                            : HUDIC_CHANGE_NONE);
}

static hudic_status emit_kept_old(hudic_job *self, hudic_worker *worker, void **local_state,
                                  size_t item, hudic_error *err) {
    (void)local_state;
    hudic_feed_job *job = (hudic_feed_job *)self;
    hudic_listed_batch *kept = &job->old_rows.items[item];
    uint8_t *types = hudic_alloc(job->compound.ctx, kept->batch.length, 1);
    if (!types) return hudic_no_memory(job->compound.ctx, err);
    for (size_t row = 0; row < kept->batch.length; row++)
        types[row] = old_type(job, kept->key_ids[row]);
    hudic_status status =
        hudic_feed_emit(job->feed, job->partition, job->reader, worker, &kept->batch, types, err);
    hudic_column_release(&kept->batch);
    hudic_free(types);
    return status;
}

static hudic_status emit_old_batch(const hudic_read *read, hudic_column *batch, hudic_error *err) {
    const hudic_feed_job *job = (hudic_feed_job *)read->compound;
    keyed_rows keyed;
    hudic_status status = look_up(job, read, batch, &keyed, err);
    for (size_t row = 0; status == HUDIC_OK && row < batch->length; row++)
        keyed.types[row] = old_type(job, keyed.key_ids[row]);
    if (status == HUDIC_OK)
        status = hudic_feed_emit(job->feed, job->partition, job->reader, read->worker, batch,
                                 keyed.types, err);
    release_keyed_rows(&keyed);
    return status;
}

static bool has_old_to_emit(const hudic_feed_group *group) {
    return group->has_old_to_emit;
}

static hudic_status start_emitting_old(hudic_compound_job *compound, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)compound;
    compound->next_phase = start_emitting_new;
    if (job->kind != HUDIC_COMPARES) return HUDIC_OK;
    for (uint32_t key_id = 0; key_id < job->diff.count; key_id++) {
        job->repeats_differ |= hudic_diff_table_repeats_differ(&job->diff, key_id);
        if (old_type(job, key_id)) job->groups[job->diff.group_ids[key_id]].has_old_to_emit = true;
    }
    if (job->repeats_differ) {
        hudic_batch_list_drop(&job->updates);
        return read_side(job, false, &job->feed->output_reader, emit_old_batch, NULL, err);
    }
    if (job->old_rows.is_dropped)
        return read_side(job, false, &job->feed->output_reader, emit_old_batch, has_old_to_emit,
                         err);
    job->reader = hudic_feed_reader_of_old_rows(job);
    *compound->stage = (hudic_stage){.items = job->old_rows.count, .step = emit_kept_old};
    return HUDIC_OK;
}

/* ---- SEARCH ---- */

static hudic_status search_batch(const hudic_read *read, hudic_column *batch, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)read->compound;
    keyed_rows keyed;
    hudic_status status = look_up(job, read, batch, &keyed, err);
    if (status == HUDIC_OK) status = mark_compared(job, read, &keyed, err);
    for (size_t row = 0; status == HUDIC_OK && row < batch->length; row++)
        if (keyed.types[row]) keyed.key_ids[row] = HUDIC_NO_KEY;
    if (status == HUDIC_OK &&
        hudic_diff_table_note_copies(&job->diff, keyed.key_ids, batch->length))
        job->groups[read->tag].has_copies = true;
    release_keyed_rows(&keyed);
    return status;
}

/* A consumer applies changes by key, so a change also hits the rows of that key that were not
 * compared. They are the same in both snapshots, and must be found so that they can be emitted
 * again. */
static hudic_status start_searching(hudic_compound_job *compound, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)compound;
    compound->next_phase = start_emitting_old;
    job->hashes_rows = false;
    if (job->feed->context.plan->diff->trusts_keys) return HUDIC_OK;
    bool any_differs = false, any_outside_logs = false;
    for (uint32_t key_id = 0; key_id < job->diff.count && !any_outside_logs; key_id++) {
        if (!hudic_diff_table_differs(&job->diff, key_id)) continue;
        any_differs = true;
        any_outside_logs = job->groups[job->diff.group_ids[key_id]].extent == HUDIC_ALL_ROWS;
    }
    if (job->spill.state == HUDIC_SPILLED) {
        if (any_differs) hudic_feed_spill_read(job, HUDIC_UNCOMPARED_KEYS, search_batch, NULL);
        return HUDIC_OK;
    }
    job->reader = &job->feed->key_reader;
    const hudic_key_table *keys = hudic_feed_can_look_keys_up(job) ? job->diff.keys : NULL;
    for (size_t i = 0; i < job->partition->pair_count; i++) {
        hudic_group_extent extent = job->groups[i].extent;
        if ((extent == HUDIC_NO_ROWS && any_differs) ||
            (extent == HUDIC_LOG_KEYS && any_outside_logs))
            HUDIC_TRY(hudic_feed_read_group(job, i, true, keys, search_batch, err));
    }
    return HUDIC_OK;
}

/* ---- PROBE ---- */

static hudic_status look_up_or_add(hudic_feed_job *job, const hudic_read *read, hudic_column *batch,
                                   keyed_rows *out, hudic_error *err) {
    if (!job->searches_for_new_keys) return look_up(job, read, batch, out, err);
    HUDIC_TRY(compute_keys(job, read, batch, out, err));
    if (!batch->length) return HUDIC_OK;
    return hudic_diff_table_add_new_keys(&job->diff, &out->keys, read->tag, out->key_ids, err);
}

static hudic_status probe_batch(const hudic_read *read, hudic_column *batch, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)read->compound;
    keyed_rows keyed;
    hudic_status status = look_up_or_add(job, read, batch, &keyed, err);
    if (status == HUDIC_OK) {
        hudic_diff_table_probe(&job->diff, keyed.key_ids, batch->length, keyed.hashes, keyed.types);
        if (memchr(keyed.types, HUDIC_CHANGE_UPDATE, batch->length))
            job->groups[read->tag].has_updates = true;
        status = hudic_feed_set_aside(job, batch, keyed.types, HUDIC_CHANGE_UPDATE, err);
    }
    if (status == HUDIC_OK)
        status = hudic_feed_set_aside(job, batch, keyed.types, HUDIC_CHANGE_INSERT, err);
    release_keyed_rows(&keyed);
    return hudic_passes_retry_if_over_budget(&job->compound.passes, status);
}

static hudic_status start_probing(hudic_compound_job *compound, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)compound;
    compound->next_phase = start_searching;
    job->searches_for_new_keys = hudic_feed_may_hide_new_keys(job);
    return read_side(job, true,
                     job->diff.count ? &job->feed->compare_reader : &job->feed->output_reader,
                     probe_batch, NULL, err);
}

/* ---- BUILD ---- */

static hudic_status build_batch(const hudic_read *read, hudic_column *batch, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)read->compound;
    keyed_rows keyed;
    hudic_status status = compute_keys(job, read, batch, &keyed, err);
    if (status == HUDIC_OK && batch->length)
        status = hudic_diff_table_add(&job->diff, &keyed.keys, keyed.hashes, read->tag,
                                      job->groups[read->tag].is_stale, keyed.key_ids, err);
    if (status == HUDIC_OK && batch->length) {
        hudic_listed_batch item = {.batch = *batch, .key_ids = keyed.key_ids};
        *batch = (hudic_column){0};
        keyed.key_ids = NULL;
        hudic_mutex_lock(&job->compound.lock);
        hudic_batch_list_add(job->compound.ctx, &job->old_rows, &item,
                             hudic_memory_budget_for_kept_rows(job->feed->context.job_bytes));
        hudic_mutex_unlock(&job->compound.lock);
    }
    release_keyed_rows(&keyed);
    return hudic_passes_retry_if_over_budget(&job->compound.passes, status);
}

static hudic_status start_building(hudic_compound_job *compound, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)compound;
    job->old_rows.is_dropped = job->updates.is_dropped = job->kind != HUDIC_COMPARES;
    job->inserts.is_dropped = job->kind != HUDIC_COMPARES || job->deferred->rows.is_dropped;
    job->hashes_rows = true;
    compound->next_phase = job->kind == HUDIC_INSERTS_NEW_KEYS ? start_emitting_new : start_probing;
    return read_side(job, false, hudic_feed_reader_of_old_rows(job), build_batch, NULL, err);
}

/* ---- COLLECT ---- */

static hudic_status take_log_keys(void *state, hudic_column *keys, hudic_error *err) {
    hudic_feed_job *job = state;
    return hudic_compound_job_add_keys(&job->compound, job->log_keys, keys, err);
}

static hudic_status collect_group(hudic_job *self, hudic_worker *worker, void **local_state,
                                  size_t item, hudic_error *err) {
    (void)local_state;
    hudic_feed_job *job = (hudic_feed_job *)self;
    if (job->compound.passes.overflowed) return HUDIC_OK;
    return hudic_passes_retry_if_over_budget(
        &job->compound.passes, hudic_feed_collect(job, item, &worker->scratch, take_log_keys, err));
}

/* ---- The jobs ---- */

static hudic_status start_pass(hudic_compound_job *compound, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)compound;
    clear_pass(job);
    if (job->spill.state == HUDIC_UNSPILLED &&
        hudic_passes_left(&compound->passes) > job->feed->key_reader.info.max_passes)
        return hudic_feed_spill_start(job, err);
    compound->next_phase = start_building;
    HUDIC_TRY(hudic_key_table_create(compound->budget, &job->diff.keys, err));
    if (job->spill.state == HUDIC_SPILLED) return hudic_feed_spill_start_pass(job, err);
    *compound->stage = hudic_feed_collecting_stage(job, collect_group);
    return hudic_key_table_create(compound->budget, &job->log_keys, err);
}

static hudic_status start_emitting_deferred(hudic_compound_job *compound, hudic_error *err) {
    (void)err;
    const hudic_feed_job *job = (hudic_feed_job *)compound;
    *compound->stage =
        (hudic_stage){.items = job->deferred->rows.count,
                      .step = emit_listed,
                      .local_state_bytes = job->feed->output_reader.info.batch_bytes};
    compound->next_phase = NULL;
    return HUDIC_OK;
}

static void close_job(hudic_job *self) {
    hudic_feed_job *job = (hudic_feed_job *)self;
    hudic_compound_job_release(&job->compound);
    clear_pass(job);
    hudic_feed_spill_release(&job->spill);
    for (size_t i = 0; job->caches && i < job->partition->pair_count; i++)
        hudic_read_cache_release(job->caches[i]);
    hudic_free(job->caches);
    hudic_free(job);
}

/* A partition without old rows needs no comparison, and leaves all its work to the second job. */
static void choose_start(hudic_feed_job *job, bool is_second) {
    bool has_older = false;
    for (const hudic_slice_pair *pair = job->partition->pairs;
         pair < job->partition->pairs + job->partition->pair_count; pair++) {
        has_older |= pair->older != NULL;
        job->has_newer |= pair->newer != NULL;
        job->stored_bytes +=
            pair->older && !pair->is_unwritten ? hudic_slice_bytes(pair->older) : 0;
        job->stored_bytes += pair->newer ? hudic_slice_bytes(pair->newer) : 0;
    }
    job->compound.job.work = has_older != is_second ? job->stored_bytes : 0;
    if (is_second)
        job->kind =
            job->deferred->needs_comparison ? HUDIC_INSERTS_BY_COMPARING : HUDIC_INSERTS_NEW_KEYS;
    if (!has_older && !is_second) return;
    if (has_older && is_second && !job->deferred->rows.is_dropped)
        job->compound.next_phase = start_emitting_deferred;
    else
        hudic_compound_job_begin_passes(&job->compound,
                                        has_older ? job->feed->key_reader.info.requested_passes : 1,
                                        start_pass);
}

hudic_status hudic_feed_start(void *state, size_t index, hudic_job **out, hudic_error *err) {
    hudic_feed *feed = state;
    hudic_context *ctx = feed->context.ctx;
    const hudic_diff_plan *changes = feed->context.plan->diff;
    const hudic_changed_partition *partition =
        &changes->partitions[index % changes->partition_count];
    *out = NULL;
    hudic_feed_job *job =
        hudic_calloc(ctx, 1, sizeof *job + partition->pair_count * sizeof *job->groups);
    if (!job) return hudic_no_memory(ctx, err);
    HUDIC_TRY(
        hudic_compound_job_init(ctx, feed->context.job_bytes, close_job, &job->compound, err));
    job->feed = feed;
    job->partition = partition;
    job->caches = hudic_calloc(ctx, partition->pair_count, sizeof(void *));
    if (!job->caches) {
        close_job(&job->compound.job);
        return hudic_no_memory(ctx, err);
    }
    job->deferred = &feed->deferred[index % changes->partition_count];
    job->diff.compound = &job->compound;
    choose_start(job, index >= changes->partition_count);
    *out = &job->compound.job;
    return HUDIC_OK;
}
