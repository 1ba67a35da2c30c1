/* A feed's job that has too many passes left reads its rows once more, and spills them by key:
 *
 *   COLLECT -> the old rows -> the keys that SEARCH may need -> the new rows -> SPILLED
 *                                                                     any -> ABANDONED
 *
 * Its passes then read those, and skip COLLECT. Without room to spill, they read the table's files
 * after all. No set of keys fits in memory, so a filter, which is a superset, stands in for each.
 *
 * 1. The filter of the log keys lets some other keys through. Comparing those too changes nothing,
 *    because all groups use the same filter.
 * 2. A new row whose key is in neither of the earlier sets is an insert, whatever its pass finds.
 *    The first job sets it aside at once, and it is in no partition.
 * 3. Those inserts are deferred only when all is spilled: other passes would find them again. */
#include "changes/feed/job.h"
#include "exec/memory_budget.h"

/* About what a row takes in the diff table, with its key. Many new rows find their entry there. */
#define OLD_ROW_COST 128
#define NEW_ROW_COST 64
#define MIN_ROW_BYTES 64 /* once it is spilled, however well its file was compressed */
#define MIN_FILTER_KEYS 65536

void hudic_feed_spill_release(hudic_feed_spill *spill) {
    for (size_t i = 0; i < HUDIC_SPILLED_SETS; i++)
        hudic_spilled_rows_close(&spill->sets[i]);
    hudic_key_filter_release(&spill->log_keys);
    hudic_key_filter_release(&spill->old_keys);
    hudic_free(spill->costs);
    spill->costs = NULL;
}

static hudic_status give_up_without_room(hudic_feed_spill *spill, hudic_status status) {
    if (!hudic_partitions_lack_room(&spill->sets[spill->set].partitions, status)) return status;
    spill->lacks_room = true;
    return HUDIC_OK;
}

/* ---- Setting rows aside ---- */

hudic_status hudic_feed_set_aside(hudic_feed_job *job, const hudic_column *batch,
                                  const uint8_t *types, hudic_change_type type, hudic_error *err) {
    hudic_context *ctx = job->compound.ctx;
    hudic_batch_list *list = type == HUDIC_CHANGE_INSERT ? &job->inserts : &job->updates;
    hudic_mutex_lock(&job->compound.lock);
    bool is_dropped = list->is_dropped;
    hudic_mutex_unlock(&job->compound.lock);
    if (is_dropped || !memchr(types, (int)type, batch->length)) return HUDIC_OK;
    uint8_t *chosen = hudic_alloc(ctx, batch->length, 1);
    if (!chosen) return hudic_no_memory(ctx, err);
    for (size_t row = 0; row < batch->length; row++)
        chosen[row] = types[row] == type ? types[row] : HUDIC_CHANGE_NONE;
    hudic_listed_batch item = {0};
    hudic_status status =
        hudic_feed_rows(job->feed, job->partition, job->reader, batch, chosen, &item.batch, err);
    hudic_free(chosen);
    HUDIC_TRY(status);
    bool spills = job->spill.state == HUDIC_SPILLING || job->spill.state == HUDIC_SPILLED;
    if (spills && type == HUDIC_CHANGE_INSERT)
        hudic_listed_batch_move_to(&item, job->feed->deferred_file);
    hudic_mutex_lock(&job->compound.lock);
    hudic_batch_list_add(ctx, list, &item,
                         hudic_memory_budget_for_kept_rows(job->feed->context.job_bytes));
    hudic_mutex_unlock(&job->compound.lock);
    return HUDIC_OK;
}

/* Clears their `marks`. `types` has room for a byte for each row. */
static hudic_status set_new_keys_aside(hudic_feed_job *job, const hudic_column *batch,
                                       const hudic_column *keys, uint8_t *marks, uint8_t *types,
                                       hudic_error *err) {
    hudic_key_filter_mark(&job->spill.old_keys, keys, types);
    for (size_t row = 0; row < keys->length; row++) {
        bool is_new = marks[row] && !types[row];
        marks[row] &= types[row];
        types[row] = is_new ? HUDIC_CHANGE_INSERT : HUDIC_CHANGE_NONE;
    }
    return hudic_feed_set_aside(job, batch, types, HUDIC_CHANGE_INSERT, err);
}

/* ---- Spilling ---- */

/* Of a group with new logs, the rows of the log keys are compared, and the others are not. If no
 * group is compared in full, only log keys can differ, so SEARCH needs no others. */
static void mark_rows_of_set(const hudic_feed_job *job, hudic_group_extent extent,
                             const hudic_column *keys, uint8_t *marks) {
    const hudic_feed_spill *spill = &job->spill;
    if (extent == HUDIC_LOG_KEYS ||
        (extent == HUDIC_NO_ROWS && !hudic_feed_has_extent(job, HUDIC_ALL_ROWS)))
        hudic_key_filter_mark(&spill->log_keys, keys, marks);
    else
        memset(marks, 1, keys->length);
    bool takes_others = spill->set == HUDIC_UNCOMPARED_KEYS && extent == HUDIC_LOG_KEYS;
    for (size_t row = 0; takes_others && row < keys->length; row++)
        marks[row] = !marks[row];
    hudic_passes_mark_keys_to_come(&job->compound.passes, keys, marks);
}

static hudic_status spill_keyed(hudic_feed_job *job, size_t group, const hudic_column *batch,
                                const hudic_column *keys, hudic_error *err) {
    hudic_feed_spill *spill = &job->spill;
    uint8_t *marks = hudic_alloc(job->compound.ctx, keys->length, 2);
    if (!marks) return hudic_no_memory(job->compound.ctx, err);
    mark_rows_of_set(job, job->groups[group].extent, keys, marks);
    hudic_status status = HUDIC_OK;
    if (job->kind == HUDIC_COMPARES && spill->set == HUDIC_NEW_ROWS)
        status = set_new_keys_aside(job, batch, keys, marks, marks + keys->length, err);
    else if (job->kind == HUDIC_COMPARES)
        hudic_key_filter_add(&spill->old_keys, keys, marks);
    if (status == HUDIC_OK)
        status = hudic_spilled_rows_add(&spill->sets[spill->set], &job->compound.passes, batch,
                                        keys, marks, group, err);
    hudic_free(marks);
    return status;
}

static hudic_status spill_batch(const hudic_read *read, hudic_column *batch, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)read->compound;
    if (job->spill.lacks_room) return HUDIC_OK;
    hudic_column keys;
    hudic_status status = hudic_keyed_reader_keys(job->reader, read->slice, batch, &keys, err);
    if (status == HUDIC_OK) status = spill_keyed(job, read->tag, batch, &keys, err);
    hudic_column_release(&keys);
    return give_up_without_room(&job->spill, status);
}

static bool is_in_set(const hudic_feed_job *job, hudic_spilled_set set, hudic_group_extent extent) {
    if (set != HUDIC_UNCOMPARED_KEYS) return extent != HUDIC_NO_ROWS;
    if (job->kind == HUDIC_INSERTS_NEW_KEYS || job->feed->context.plan->diff->trusts_keys)
        return false;
    return extent == HUDIC_NO_ROWS ||
           (extent == HUDIC_LOG_KEYS && hudic_feed_has_extent(job, HUDIC_ALL_ROWS));
}

static bool diff_has_new_keys(const hudic_feed_job *job) {
    return job->kind != HUDIC_INSERTS_NEW_KEYS && hudic_feed_may_hide_new_keys(job);
}

/* About how many of one side's records are spilled. */
static uint64_t compared_rows(const hudic_feed_spill *spill, const hudic_feed_records *records) {
    uint64_t filtered = records->by_extent[HUDIC_LOG_KEYS], keys = spill->log_key_count;
    double others = (double)filtered * hudic_key_filter_false_positive_rate(&spill->log_keys, keys);
    return records->by_extent[HUDIC_ALL_ROWS] + HUDIC_MIN(filtered, keys + (uint64_t)others);
}

static size_t count_partitions(const hudic_feed_job *job) {
    size_t room = job->feed->context.job_bytes;
    uint64_t old_rows = compared_rows(&job->spill, &job->spill.old_records);
    uint64_t new_rows = compared_rows(&job->spill, &job->spill.new_records);
    uint64_t bytes = HUDIC_MAX(job->stored_bytes, HUDIC_MAX(old_rows, new_rows) * MIN_ROW_BYTES);
    uint64_t cost =
        old_rows * OLD_ROW_COST + (diff_has_new_keys(job) ? new_rows * NEW_ROW_COST : 0);
    return hudic_partitions_count_for(bytes, cost, room, hudic_memory_budget_for_spilling(room));
}

static hudic_status spill_set(hudic_feed_job *job, hudic_spilled_set set, hudic_error *err) {
    const hudic_feed *feed = job->feed;
    const hudic_keyed_reader *readers[] = {[HUDIC_OLD_ROWS] = hudic_feed_reader_of_old_rows(job),
                                           [HUDIC_UNCOMPARED_KEYS] = &feed->key_reader,
                                           [HUDIC_NEW_ROWS] = job->kind == HUDIC_INSERTS_NEW_KEYS
                                                                  ? &feed->output_reader
                                                                  : &feed->compare_reader};
    if (set == HUDIC_OLD_ROWS) job->spill.partition_count = count_partitions(job);
    job->spill.set = set;
    job->reader = readers[set];
    HUDIC_TRY(hudic_spilled_rows_open(job->reader, job->spill.partition_count,
                                      hudic_memory_budget_for_spilling(feed->context.job_bytes),
                                      &job->spill.sets[set], err));
    for (size_t i = 0; i < job->partition->pair_count; i++)
        if (is_in_set(job, set, job->groups[i].extent))
            HUDIC_TRY(hudic_feed_read_group(job, i, set != HUDIC_OLD_ROWS, NULL, spill_batch, err));
    return HUDIC_OK;
}

static hudic_status end_spilling(hudic_feed_job *job, hudic_error *err) {
    hudic_feed_spill *spill = &job->spill;
    hudic_key_filter_release(&spill->old_keys);
    spill->costs = hudic_calloc(job->compound.ctx, spill->partition_count, sizeof *spill->costs);
    if (!spill->costs) return hudic_no_memory(job->compound.ctx, err);
    hudic_partitions_add_costs(&spill->sets[HUDIC_OLD_ROWS].partitions, OLD_ROW_COST, 0,
                               spill->costs);
    if (diff_has_new_keys(job))
        hudic_partitions_add_costs(&spill->sets[HUDIC_NEW_ROWS].partitions, NEW_ROW_COST, 0,
                                   spill->costs);
    hudic_passes_follow(&job->compound.passes,
                        (hudic_partition_costs){spill->costs, spill->partition_count,
                                                job->feed->context.job_bytes / 4 * 3,
                                                job->feed->key_reader.info.requested_passes});
    if (job->kind == HUDIC_COMPARES)
        hudic_feed_defer(job->feed, &job->inserts, false, job->deferred);
    spill->state = HUDIC_SPILLED;
    return HUDIC_OK;
}

/* Finishes the set that has been read, if any has, and starts on what follows it. */
static hudic_status spill_next(hudic_feed_job *job, hudic_error *err) {
    hudic_spilled_rows *read = &job->spill.sets[job->spill.set];
    HUDIC_TRY(hudic_spilled_rows_finish(read, err));
    hudic_spilled_set next = (hudic_spilled_set)(job->spill.set + (read->reader != NULL));
    return next < HUDIC_SPILLED_SETS ? spill_set(job, next, err) : end_spilling(job, err);
}

static hudic_status go_on_spilling(hudic_compound_job *compound, hudic_error *err) {
    hudic_feed_job *job = (hudic_feed_job *)compound;
    hudic_feed_spill *spill = &job->spill;
    if (spill->lacks_room) {
        hudic_feed_spill_release(spill);
        spill->state = HUDIC_SPILL_ABANDONED;
    } else {
        HUDIC_TRY(give_up_without_room(spill, spill_next(job, err)));
    }
    if (spill->state != HUDIC_SPILLING) hudic_compound_job_start_pass(compound);
    return HUDIC_OK;
}

static hudic_status take_log_keys(void *state, hudic_column *keys, hudic_error *err) {
    (void)err;
    hudic_feed_spill *spill = &((hudic_feed_job *)state)->spill;
    hudic_key_filter_add(&spill->log_keys, keys, NULL);
    spill->log_key_count += keys->length;
    return HUDIC_OK;
}

static hudic_status collect_and_count(hudic_feed_job *job, size_t group,
                                      hudic_decode_scratch *scratch, hudic_error *err) {
    HUDIC_TRY(hudic_feed_collect(job, group, scratch, take_log_keys, err));
    hudic_group_extent extent = job->groups[group].extent;
    if (extent == HUDIC_NO_ROWS) return HUDIC_OK;
    HUDIC_TRY(hudic_feed_count_records(job, group, false, scratch,
                                       &job->spill.old_records.by_extent[extent], err));
    return hudic_feed_count_records(job, group, true, scratch,
                                    &job->spill.new_records.by_extent[extent], err);
}

static hudic_status collect_group(hudic_job *self, hudic_worker *worker, void **local_state,
                                  size_t item, hudic_error *err) {
    (void)local_state;
    hudic_feed_job *job = (hudic_feed_job *)self;
    return give_up_without_room(&job->spill, collect_and_count(job, item, &worker->scratch, err));
}

hudic_status hudic_feed_spill_start(hudic_feed_job *job, hudic_error *err) {
    hudic_compound_job *compound = &job->compound;
    hudic_feed_spill *spill = &job->spill;
    size_t memory = hudic_memory_budget_for_spilling(job->feed->context.job_bytes);
    uint64_t max_keys = job->stored_bytes / 64 + MIN_FILTER_KEYS;
    spill->state = HUDIC_SPILLING;
    job->inserts.is_dropped = job->deferred->rows.is_dropped;
    hudic_passes_rewind(&compound->passes);
    compound->next_phase = go_on_spilling;
    hudic_status status =
        hudic_key_filter_init(compound->budget, memory / 2, max_keys, &spill->log_keys, err);
    if (status == HUDIC_OK && job->kind == HUDIC_COMPARES)
        status =
            hudic_key_filter_init(compound->budget, memory / 4, max_keys, &spill->old_keys, err);
    if (status != HUDIC_OK) return give_up_without_room(spill, status);
    *compound->stage = hudic_feed_collecting_stage(job, collect_group);
    return HUDIC_OK;
}

/* ---- Reading ---- */

hudic_status hudic_feed_spill_start_pass(hudic_feed_job *job, hudic_error *err) {
    for (hudic_feed_group *group = job->groups; group < job->groups + job->partition->pair_count;
         group++)
        *group = (hudic_feed_group){.extent = group->extent, .is_stale = group->is_stale};
    for (size_t i = 0; i < HUDIC_SPILLED_SETS; i++)
        HUDIC_TRY(hudic_spilled_rows_start_pass(&job->spill.sets[i], &job->compound.passes, err));
    return HUDIC_OK;
}

static hudic_status consume_spilled(void *state, size_t index, hudic_column *batch,
                                    hudic_error *err) {
    hudic_read read = *(const hudic_read *)state;
    const hudic_feed_job *job = (hudic_feed_job *)read.compound;
    const hudic_feed_spill *spill = &job->spill;
    const hudic_feed_group *group = &job->groups[index];
    if (spill->set != HUDIC_UNCOMPARED_KEYS &&
        (group->has_copies || (spill->is_wanted && !spill->is_wanted(group))))
        return HUDIC_OK;
    const hudic_slice_pair *pair = &job->partition->pairs[index];
    read.slice = spill->set == HUDIC_OLD_ROWS ? pair->older : pair->newer;
    read.tag = index;
    return spill->consume(&read, batch, err);
}

static hudic_status read_chunk(hudic_job *self, hudic_worker *worker, void **local_state,
                               size_t item, hudic_error *err) {
    (void)local_state;
    hudic_feed_job *job = (hudic_feed_job *)self;
    if (job->compound.passes.overflowed) return HUDIC_OK;
    hudic_read read = {.compound = &job->compound, .worker = worker};
    return hudic_spilled_rows_read(&job->spill.sets[job->spill.set], item, consume_spilled, &read,
                                   err);
}

void hudic_feed_spill_read(hudic_feed_job *job, hudic_spilled_set set, hudic_consumer consume,
                           hudic_group_test is_wanted) {
    const hudic_spilled_rows *rows = &job->spill.sets[set];
    job->reader = rows->reader;
    job->spill.set = set;
    job->spill.consume = consume;
    job->spill.is_wanted = is_wanted;
    *job->compound.stage = (hudic_stage){.items = rows->chunks.count,
                                         .step = read_chunk,
                                         .local_state_bytes = 2 * rows->reader->info.batch_bytes};
}
