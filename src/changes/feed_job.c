/* The phases in which one partition's changes are found, for each pass:
 *
 *   touch     the keys in new log blocks, which are all that is read of a group that kept its base
 *   enter     old rows into the ledger
 *   meet      new rows, which gives the inserts and updates
 *   recall    the old rows that are due, which gives the deletes
 *
 * Old rows are kept for recalling while they are few, and else read again. If the new keys did not
 * fit, further passes enter them as if they were old, only to see that none repeats. */
#include "changes/ledger.h"
#include "reader/keys.h"
#include "reader/slice.h"

#define MOST_KEPT_BYTES ((size_t)128 << 20)

typedef struct {
    hudic_column batch;
    size_t first; /* the number of its first row in the ledger */
} kept_batch;

typedef struct {
    hudic_relay relay;
    const hudic_feed *feed;
    const hudic_changed_partition *partition;
    bool has_newer, only_checks;
    bool *is_wanted; /* for each pair, in the phase at hand */

    hudic_key_table *touched;
    hudic_ledger ledger;
    kept_batch *kept;
    size_t kept_count, kept_bytes;
    bool keeps_all;

    const hudic_lens *lens; /* of the phase at hand */
    hudic_focus wide, narrow, newer_logs;
} feed_job;

static bool can_narrow(const feed_job *job, size_t index) {
    const hudic_slice_pair *pair = &job->partition->pairs[index];
    const hudic_reading *reading = job->feed->bare.reading;
    return pair->older && pair->newer && hudic_slices_share_base(pair->older, pair->newer) &&
           !reading->settings.traits.appends && hudic_keys_are_the_writers(reading);
}

static const hudic_write_set *blocks_of(const feed_job *job, bool newer) {
    const hudic_plan *plan = job->feed->setting.plan;
    return newer ? &plan->blocks : &plan->changes->older_blocks;
}

static hudic_status read_side(feed_job *job, bool newer, const hudic_lens *lens,
                              hudic_consumer consume, hudic_error *err) {
    job->lens = lens;
    job->relay.consume = consume;
    hudic_focus_init(lens, blocks_of(job, newer), NULL, &job->wide);
    hudic_focus_init(lens, blocks_of(job, newer), job->touched, &job->narrow);
    for (size_t i = 0; i < job->partition->pair_count; i++) {
        const hudic_slice_pair *pair = &job->partition->pairs[i];
        hudic_read read = {can_narrow(job, i) ? &job->narrow.reading : &job->wide.reading,
                           newer ? pair->newer : pair->older, i};
        if (read.slice && job->is_wanted[i]) HUDIC_TRY(hudic_relay_read(&job->relay, read, err));
    }
    return HUDIC_OK;
}

/* Cuts a batch to the pass. `*prints` is left alone if nothing is compared. */
static hudic_status identify(const feed_job *job, const hudic_read *read, hudic_column *batch,
                             hudic_column *keys, hudic_fingerprint **prints, hudic_error *err) {
    HUDIC_TRY(hudic_lens_keys(job->lens, read->slice, batch, keys, err));
    HUDIC_TRY(hudic_relay_keep_own(&job->relay, keys, batch, err));
    if (job->lens != &job->feed->whole) return HUDIC_OK;
    return hudic_fingerprint_rows(job->relay.ctx, batch, job->feed->compared, prints, err);
}

static void drop_kept(feed_job *job) {
    for (size_t i = 0; i < job->kept_count; i++)
        hudic_column_release(&job->kept[i].batch);
    hudic_free(job->kept);
    job->kept = NULL;
    job->kept_count = job->kept_bytes = 0;
    job->keeps_all = false;
}

static void clear_pass(feed_job *job) {
    drop_kept(job);
    hudic_ledger_clear(&job->ledger);
    hudic_key_table_release(job->touched);
    job->touched = NULL;
}

static hudic_status start_touching(hudic_relay *relay, hudic_worker *worker, hudic_stage *next,
                                   hudic_error *err);

/* ---- Ending ---- */

static hudic_status finish(hudic_relay *relay, hudic_worker *worker, hudic_stage *next,
                           hudic_error *err) {
    (void)worker, (void)next, (void)err;
    feed_job *job = (feed_job *)relay;
    relay->then = NULL;
    if (job->ledger.lost_new_keys && !job->only_checks)
        hudic_relay_begin_passes(relay, 2, start_touching);
    job->only_checks = true;
    return HUDIC_OK;
}

static hudic_status end_pass(hudic_relay *relay, hudic_worker *worker, hudic_stage *next,
                             hudic_error *err) {
    (void)worker, (void)next, (void)err;
    hudic_relay_end_pass(relay, finish);
    return HUDIC_OK;
}

/* ---- Recalling ---- */

static uint8_t due_type(const feed_job *job, size_t number) {
    uint8_t fate = atomic_load_explicit(&job->ledger.fates[number], memory_order_relaxed);
    return fate == HUDIC_CHANGE_DELETE || job->feed->gives_before ? fate : HUDIC_CHANGE_NONE;
}

static hudic_status recall_kept(hudic_job *self, hudic_worker *worker, void **lane, size_t item,
                                hudic_error *err) {
    (void)lane;
    feed_job *job = (feed_job *)self;
    kept_batch *kept = &job->kept[item];
    uint8_t *types = hudic_alloc(job->relay.ctx, kept->batch.length, 1);
    if (!types) return hudic_no_memory(job->relay.ctx, err);
    for (size_t row = 0; row < kept->batch.length; row++)
        types[row] = due_type(job, kept->first + row);
    hudic_status status = hudic_feed_emit(job->feed, job->lens, worker, &kept->batch, types, err);
    hudic_column_release(&kept->batch);
    hudic_free(types);
    return status;
}

static hudic_status recall_read(hudic_relay *relay, hudic_worker *worker, const hudic_read *read,
                                hudic_column *batch, hudic_error *err) {
    const feed_job *job = (feed_job *)relay;
    uint32_t *numbers = hudic_alloc(relay->ctx, batch->length, sizeof *numbers + 1);
    if (!numbers) return hudic_no_memory(relay->ctx, err);
    uint8_t *types = (uint8_t *)(numbers + batch->length);
    hudic_column keys;
    hudic_status status = hudic_lens_keys(job->lens, read->slice, batch, &keys, err);
    if (status == HUDIC_OK) {
        hudic_key_table_find(job->ledger.keys, &keys, numbers);
        for (size_t row = 0; row < batch->length; row++)
            types[row] =
                numbers[row] == HUDIC_NO_KEY ? HUDIC_CHANGE_NONE : due_type(job, numbers[row]);
        status = hudic_feed_emit(job->feed, job->lens, worker, batch, types, err);
    }
    hudic_column_release(&keys);
    hudic_free(numbers);
    return status;
}

static hudic_status start_recalling(hudic_relay *relay, hudic_worker *worker, hudic_stage *next,
                                    hudic_error *err) {
    (void)worker;
    feed_job *job = (feed_job *)relay;
    relay->then = end_pass;
    if (job->keeps_all) {
        *next = (hudic_stage){.items = job->kept_count, .step = recall_kept};
        return HUDIC_OK;
    }
    memset(job->is_wanted, 0, job->partition->pair_count * sizeof *job->is_wanted);
    for (size_t number = 0; number < job->ledger.count; number++)
        if (due_type(job, number)) job->is_wanted[job->ledger.tags[number]] = true;
    return read_side(job, false, &job->feed->shown, recall_read, err);
}

/* ---- Meeting ---- */

static hudic_status meet_batch(hudic_relay *relay, hudic_worker *worker, const hudic_read *read,
                               hudic_column *batch, hudic_error *err) {
    feed_job *job = (feed_job *)relay;
    uint8_t *types = hudic_alloc(relay->ctx, batch->length, 1);
    if (!types) return hudic_no_memory(relay->ctx, err);
    hudic_column keys;
    hudic_fingerprint *prints = NULL;
    hudic_status status = identify(job, read, batch, &keys, &prints, err);
    if (status == HUDIC_OK)
        status = hudic_ledger_meet(&job->ledger, read, &keys, prints, types, err);
    hudic_column_release(&keys);
    hudic_free(prints);
    if (status == HUDIC_OK)
        status = hudic_feed_emit(job->feed, job->lens, worker, batch, types, err);
    hudic_free(types);
    return status;
}

static hudic_status start_meeting(hudic_relay *relay, hudic_worker *worker, hudic_stage *next,
                                  hudic_error *err) {
    (void)worker, (void)next;
    feed_job *job = (feed_job *)relay;
    relay->then = start_recalling;
    return read_side(job, true, job->ledger.count ? job->lens : &job->feed->shown, meet_batch, err);
}

/* ---- Entering ---- */

static void keep_batch(feed_job *job, hudic_column *batch, size_t first) {
    size_t share = job->feed->setting.job_bytes;
    size_t most = share ? HUDIC_MIN(share / 4, MOST_KEPT_BYTES) : MOST_KEPT_BYTES;
    size_t size = hudic_column_size(batch);
    pthread_mutex_lock(&job->relay.lock);
    if (job->keeps_all && job->kept_bytes + size <= most &&
        HUDIC_RESERVE(job->relay.budget, job->kept, job->kept_count + 1)) {
        batch->field = &job->lens->reading->output; /* that of the focus does not last */
        job->kept[job->kept_count++] = (kept_batch){*batch, first};
        job->kept_bytes += size;
        *batch = (hudic_column){0};
    } else {
        drop_kept(job);
    }
    pthread_mutex_unlock(&job->relay.lock);
}

static hudic_status enter_batch(hudic_relay *relay, hudic_worker *worker, const hudic_read *read,
                                hudic_column *batch, hudic_error *err) {
    (void)worker;
    feed_job *job = (feed_job *)relay;
    hudic_column keys;
    hudic_fingerprint *prints = NULL;
    size_t first = 0;
    hudic_status status = identify(job, read, batch, &keys, &prints, err);
    if (status == HUDIC_OK && batch->length)
        status = hudic_ledger_enter(&job->ledger, read, &keys, prints, &first, err);
    if (status == HUDIC_OK && batch->length) keep_batch(job, batch, first);
    hudic_column_release(&keys);
    hudic_free(prints);
    return hudic_relay_absorb(relay, status);
}

static hudic_status start_entering(hudic_relay *relay, hudic_worker *worker, hudic_stage *next,
                                   hudic_error *err) {
    (void)worker, (void)next;
    feed_job *job = (feed_job *)relay;
    const hudic_feed *feed = job->feed;
    job->keeps_all = !job->only_checks;
    relay->then = job->only_checks ? end_pass : start_meeting;
    if (job->only_checks) return read_side(job, true, &feed->bare, enter_batch, err);
    return read_side(job, false, job->has_newer ? &feed->whole : &feed->shown, enter_batch, err);
}

/* ---- Touching ---- */

static hudic_status touch_pair(hudic_job *self, hudic_worker *worker, void **lane, size_t item,
                               hudic_error *err) {
    (void)lane;
    feed_job *job = (feed_job *)self;
    const hudic_slice_pair *pair = &job->partition->pairs[item];
    job->is_wanted[item] = true;
    if (!can_narrow(job, item) || job->relay.overflowed) return HUDIC_OK;
    hudic_read older = {&job->wide.reading, pair->older, item};
    hudic_read newer = {&job->newer_logs.reading, pair->newer, item};
    return hudic_relay_absorb(&job->relay,
                              hudic_find_touched(&job->relay, older, newer, &worker->scratch,
                                                 job->touched, &job->is_wanted[item], err));
}

static hudic_status start_touching(hudic_relay *relay, hudic_worker *worker, hudic_stage *next,
                                   hudic_error *err) {
    (void)worker;
    feed_job *job = (feed_job *)relay;
    const hudic_lens *lens = &job->feed->bare;
    clear_pass(job);
    HUDIC_TRY(hudic_key_table_create(relay->budget, &job->touched, err));
    HUDIC_TRY(hudic_ledger_start(&job->ledger, err));
    hudic_focus_init(lens, blocks_of(job, false), NULL, &job->wide);
    hudic_focus_init(lens, blocks_of(job, true), NULL, &job->newer_logs);
    *next = (hudic_stage){.items = job->partition->pair_count,
                          .step = touch_pair,
                          .lane_bytes = lens->reading->batch_bytes};
    relay->then = start_entering;
    return HUDIC_OK;
}

/* ---- The job ---- */

static void close_job(hudic_job *self) {
    feed_job *job = (feed_job *)self;
    hudic_relay_release(&job->relay);
    clear_pass(job);
    hudic_free(job->is_wanted);
    hudic_free(job);
}

hudic_status hudic_feed_start(const hudic_feed *feed, const hudic_changed_partition *partition,
                              hudic_job **out, hudic_error *err) {
    hudic_context *ctx = feed->setting.ctx;
    *out = NULL;
    feed_job *job = hudic_calloc(ctx, 1, sizeof *job);
    if (job) job->is_wanted = hudic_calloc(ctx, partition->pair_count, sizeof *job->is_wanted);
    if (!job || !job->is_wanted) {
        hudic_free(job);
        return hudic_no_memory(ctx, err);
    }
    HUDIC_TRY(hudic_relay_init(ctx, feed->setting.job_bytes, close_job, &job->relay, err));
    job->feed = feed;
    job->partition = partition;
    job->ledger.relay = &job->relay;
    bool has_older = false;
    for (const hudic_slice_pair *pair = partition->pairs;
         pair < partition->pairs + partition->pair_count; pair++) {
        has_older |= pair->older != NULL;
        job->has_newer |= pair->newer != NULL;
        job->relay.job.work += (pair->older ? hudic_slice_bytes(pair->older) : 0) +
                               (pair->newer ? hudic_slice_bytes(pair->newer) : 0);
    }
    hudic_relay_begin_passes(&job->relay, has_older ? feed->bare.least_passes : 1, start_touching);
    *out = &job->relay.job;
    return HUDIC_OK;
}
