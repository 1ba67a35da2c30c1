/* Which rows of each file group a feed's job compares, and reading them from the table's files. */
#include "changes/feed/job.h"

static hudic_slice_read side_of(const hudic_feed_job *job, size_t group, bool newer) {
    const hudic_plan *plan = job->feed->context.plan;
    const hudic_slice_pair *pair = &job->partition->pairs[group];
    return (hudic_slice_read){.slice = newer ? pair->newer : pair->older,
                              .instants = newer ? &plan->blocks : &plan->diff->older_blocks,
                              .cache = job->caches[group]};
}

hudic_status hudic_feed_count_records(const hudic_feed_job *job, size_t group, bool newer,
                                      hudic_decode_scratch *scratch, _Atomic uint64_t *count,
                                      hudic_error *err) {
    hudic_slice_read read = side_of(job, group, newer);
    uint64_t records = 0;
    if (!read.slice) return HUDIC_OK;
    HUDIC_TRY(
        hudic_reader_count_records(job->feed->key_reader.reader, &read, scratch, &records, err));
    *count += records;
    return HUDIC_OK;
}

hudic_status hudic_feed_read_group(hudic_feed_job *job, size_t group, bool newer,
                                   const hudic_key_table *keys, hudic_consumer consume,
                                   hudic_error *err) {
    hudic_slice_read read = side_of(job, group, newer);
    read.keys = keys;
    if (!read.slice) return HUDIC_OK;
    return hudic_read_subjob_add(&job->compound, job->reader->reader, read, group, consume, err);
}

const hudic_keyed_reader *hudic_feed_reader_of_old_rows(const hudic_feed_job *job) {
    if (job->kind == HUDIC_INSERTS_NEW_KEYS) return &job->feed->key_reader;
    return job->has_newer ? &job->feed->compare_reader : &job->feed->output_reader;
}

bool hudic_feed_can_look_keys_up(const hudic_feed_job *job) {
    const hudic_reader_info *info = &job->feed->key_reader.info;
    return !info->appends && info->keys_match_writer;
}

bool hudic_feed_has_extent(const hudic_feed_job *job, hudic_group_extent extent) {
    for (size_t i = 0; i < job->partition->pair_count; i++)
        if (job->groups[i].extent == extent) return true;
    return false;
}

/* A key from a log has been compared in every group that gained logs. */
bool hudic_feed_may_hide_new_keys(const hudic_feed_job *job) {
    if (job->feed->context.plan->diff->trusts_keys) return false;
    return hudic_feed_has_extent(job, HUDIC_NO_ROWS) ||
           (hudic_feed_has_extent(job, HUDIC_LOG_KEYS) &&
            hudic_feed_has_extent(job, HUDIC_ALL_ROWS));
}

/* ---- COLLECT ---- */

static bool stores_addition(const void *state, const hudic_field *stored) {
    const hudic_change_context *context = state;
    return hudic_schema_stores_addition(context->ctx, &context->plan->diff->older_schema,
                                        &context->plan->schema, stored);
}

static hudic_status find_staleness(const hudic_feed_job *job, hudic_slice_read older,
                                   hudic_decode_scratch *scratch, bool *is_stale,
                                   hudic_error *err) {
    const hudic_plan *plan = job->feed->context.plan;
    *is_stale = plan->diff->schema_change == HUDIC_SCHEMA_CHANGES_VALUES;
    if (plan->diff->schema_change != HUDIC_SCHEMA_ADDS_BY_NAME) return HUDIC_OK;
    return hudic_reader_any_stored_schema(job->feed->key_reader.reader, &older, scratch,
                                          stores_addition, &job->feed->context, is_stale, err);
}

hudic_status hudic_feed_collect(hudic_feed_job *job, size_t group, hudic_decode_scratch *scratch,
                                hudic_key_consumer consume, hudic_error *err) {
    const hudic_slice_pair *pair = &job->partition->pairs[group];
    hudic_feed_group *state = &job->groups[group];
    *state = (hudic_feed_group){.extent = HUDIC_ALL_ROWS};
    if (!pair->older) return HUDIC_OK;
    if (!job->caches[group] && pair->newer && !pair->is_unwritten &&
        hudic_slices_share_base(pair->older, pair->newer))
        job->caches[group] = hudic_read_cache_create(job->compound.ctx, &job->feed->cache_room);
    hudic_slice_read older = side_of(job, group, false), newer = side_of(job, group, true);
    HUDIC_TRY(find_staleness(job, older, scratch, &state->is_stale, err));
    if (state->is_stale || !pair->newer) return HUDIC_OK;
    if (pair->is_unwritten) state->extent = HUDIC_NO_ROWS;
    if (pair->is_unwritten || !hudic_slices_share_base(pair->older, pair->newer) ||
        !hudic_feed_can_look_keys_up(job))
        return HUDIC_OK;
    bool logs_differ = false;
    HUDIC_TRY(hudic_reader_diff_log_keys(job->feed->key_reader.reader, &older, &newer, scratch,
                                         consume, job, &logs_differ, err));
    state->extent = logs_differ ? HUDIC_LOG_KEYS : HUDIC_NO_ROWS;
    return HUDIC_OK;
}

hudic_stage hudic_feed_collecting_stage(const hudic_feed_job *job, hudic_step step) {
    return (hudic_stage){.items = job->partition->pair_count,
                         .step = step,
                         .local_state_bytes = job->feed->key_reader.info.batch_bytes};
}
