/* The job that rewrites one slice. It runs the reader's job, and presents its stages as its own:
 *
 *   [the stages that merge] -> a stage that emits -> ... for each pass ... -> finish the file
 *
 * In a stage that emits, each step decodes and encodes a unit: the reader's items that share pages.
 * The units are then written in order.
 *
 * 1. The scheduler runs steps only a few units ahead of the writing, which bounds what they hold.
 * 2. Each unit is a task range of its own. So that a step need not find and decompress its pages
 *    and dictionaries anew, the reader's local states are passed on from earlier units.
 * 3. If only one unit fits in memory at a time, each goes on with the cursor of the one before, so
 *    a unit is a single item. */
#include "write/handle/rewrite_job.h"

#include "exec/memory_budget.h"
#include "platform/thread.h"

typedef struct {
    hudic_encoded_rows *batches;
    size_t count;
} unit;

typedef struct {
    void *local_state;
    size_t unit; /* the last that it was used for */
} idle_state;

typedef struct {
    hudic_job job;
    const hudic_rewriter *rewriter;
    hudic_context *ctx;
    hudic_rewrite_target target;
    size_t slice;
    hudic_job *read;
    hudic_slice_counts counts;
    hudic_base_handle *handle;

    hudic_stage stage; /* the reader's current one */
    unit *units;
    size_t unit_count, unit_items;
    hudic_mutex lock; /* guards the idle states */
    idle_state *idle;
    size_t idle_count;
} rewrite_job;

/* ---- Stages that merge ---- */

static hudic_status merge_step(hudic_job *self, hudic_worker *worker, void **local_state,
                               size_t item, hudic_error *err) {
    const rewrite_job *job = (rewrite_job *)self;
    return job->stage.step(job->read, worker, local_state, item, err);
}

static hudic_status merge_in_order(hudic_job *self, size_t item, hudic_error *err) {
    const rewrite_job *job = (rewrite_job *)self;
    return job->stage.finish_in_order(job->read, item, err);
}

/* ---- Stages that emit ---- */

typedef struct {
    hudic_worker worker;
    rewrite_job *job;
    unit *unit;
} encoding_worker;

static hudic_status encode(hudic_worker *worker, hudic_column *batch, hudic_error *err) {
    const rewrite_job *job = ((encoding_worker *)worker)->job;
    const hudic_rewrite_config *config = &job->rewriter->config;
    unit *own = ((encoding_worker *)worker)->unit;
    hudic_status status = HUDIC_RESERVE(job->ctx, own->batches, own->count + 1)
                              ? HUDIC_OK
                              : hudic_no_memory(job->ctx, err);
    if (status == HUDIC_OK && config->observe)
        status = config->observe(config->state, job->slice, batch, err);
    if (status == HUDIC_OK)
        return hudic_base_handle_encode(job->handle, batch, NULL, &own->batches[own->count++], err);
    hudic_column_release(batch);
    return status;
}

static void *take_state(rewrite_job *job, size_t index) {
    void *local_state = NULL;
    hudic_mutex_lock(&job->lock);
    for (size_t i = job->idle_count; !local_state && i-- > 0;) {
        if (job->idle[i].unit > index) continue;
        local_state = job->idle[i].local_state;
        job->idle[i] = job->idle[--job->idle_count];
    }
    hudic_mutex_unlock(&job->lock);
    return local_state;
}

static void leave_state(rewrite_job *job, size_t index, void *local_state) {
    if (!local_state) return;
    hudic_mutex_lock(&job->lock);
    bool has_room = job->idle_count < job->rewriter->config.writer->threads;
    if (has_room) job->idle[job->idle_count++] = (idle_state){local_state, index};
    hudic_mutex_unlock(&job->lock);
    if (!has_room) job->stage.close_local_state(local_state);
}

static hudic_status encode_step(hudic_job *self, hudic_worker *worker, void **unused, size_t index,
                                hudic_error *err) {
    (void)unused;
    rewrite_job *job = (rewrite_job *)self;
    size_t grouped = job->stage.grouped_items;
    size_t groups = (grouped + job->unit_items - 1) / job->unit_items;
    size_t item = index < groups ? index * job->unit_items : grouped + index - groups;
    size_t end = index < groups ? HUDIC_MIN(item + job->unit_items, grouped) : item + 1;
    encoding_worker own = {{worker->scratch, encode}, job, &job->units[index]};
    void *local_state = take_state(job, index);
    hudic_status status = HUDIC_OK;
    for (; status == HUDIC_OK && item < end; item++)
        status = job->stage.step(job->read, &own.worker, &local_state, item, err);
    worker->scratch = own.worker.scratch;
    leave_state(job, index, local_state);
    return status;
}

static void release_unit(unit *own) {
    for (size_t i = 0; i < own->count; i++)
        hudic_encoded_rows_release(&own->batches[i]);
    hudic_free(own->batches);
    *own = (unit){0};
}

static hudic_status write_unit(hudic_job *self, size_t index, hudic_error *err) {
    const rewrite_job *job = (rewrite_job *)self;
    unit *own = &job->units[index];
    for (size_t i = 0; i < own->count; i++)
        HUDIC_TRY(hudic_base_handle_write(job->handle, &own->batches[i], err));
    release_unit(own);
    return HUDIC_OK;
}

static void end_stage(rewrite_job *job) {
    while (job->idle_count)
        job->stage.close_local_state(job->idle[--job->idle_count].local_state);
    while (job->unit_count)
        release_unit(&job->units[--job->unit_count]);
    hudic_free(job->units);
    job->units = NULL;
    job->stage = (hudic_stage){0};
}

static hudic_status start_encoding(rewrite_job *job, hudic_stage *next, hudic_error *err) {
    const hudic_stage *stage = &job->stage;
    bool runs_alone =
        stage->grouped_state_bytes > hudic_memory_budget(job->ctx, HUDIC_SHARE_TASK_STATE) / 2;
    job->unit_items = runs_alone ? 1 : HUDIC_MAX(stage->group_size, 1);
    size_t groups = (stage->grouped_items + job->unit_items - 1) / job->unit_items;
    size_t count = groups + stage->items - stage->grouped_items;
    job->units = hudic_calloc(job->ctx, count, sizeof *job->units);
    if (!job->units) return hudic_no_memory(job->ctx, err);
    job->unit_count = count;
    *next = (hudic_stage){.items = count,
                          .step = encode_step,
                          .finish_in_order = write_unit,
                          .local_state_bytes = stage->local_state_bytes,
                          .grouped_items = groups,
                          .group_size = 1,
                          .grouped_state_bytes = stage->grouped_state_bytes,
                          .shows_progress = stage->shows_progress};
    return HUDIC_OK;
}

/* ---- The file ---- */

static const hudic_slice *slice_of(const rewrite_job *job) {
    return &job->rewriter->config.slices[job->slice];
}

static hudic_status open_handle(rewrite_job *job, hudic_error *err) {
    const hudic_slice *slice = slice_of(job);
    hudic_base_handle_config config = job->rewriter->handle;
    config.transaction = job->target.transaction;
    config.partition = slice->partition;
    config.file_id = slice->file_id;
    config.prev_commit = slice->base.path ? slice->base.instant : NULL;
    config.task = job->target.first_task + (uint32_t)job->slice;
    config.has_unknown_calendar = !job->counts.knows_calendar;
    config.max_rows = HUDIC_MAX(job->counts.max_rows, 1);
    return hudic_base_handle_open(&config, &job->handle, err);
}

static hudic_status copy_chunks(void *state, const hudic_parquet *parquet, size_t group,
                                uint8_t *columns, hudic_error *err) {
    rewrite_job *job = state;
    if (!job->handle) HUDIC_TRY(open_handle(job, err));
    hudic_status status =
        hudic_base_handle_copy_chunks(job->handle, &(hudic_pq_copy){parquet, group, columns}, err);
    return hudic_reader_add_error_context(job->rewriter->reader, slice_of(job)->base.path, NULL,
                                          status, err);
}

static hudic_status finish_file(rewrite_job *job, hudic_error *err) {
    const hudic_rewrite_config *config = &job->rewriter->config;
    const hudic_slice_counts *counts = &job->counts;
    hudic_written_file file;
    HUDIC_TRY(hudic_base_handle_finish(job->handle, &file, err));
    hudic_commit_stat *stat = &file.stat;
    stat->updates = (int64_t)counts->updates;
    stat->deletes = (int64_t)counts->deletes;
    stat->inserts = HUDIC_MAX(stat->writes - (int64_t)(counts->base_rows - counts->deletes), 0);
    if (!config->has_temporary_logs) {
        stat->log_records = (int64_t)counts->log_records;
        stat->log_blocks = (int64_t)counts->log_blocks;
    }
    if (config->finish) return config->finish(config->state, job->slice, &file, err);
    return hudic_transaction_add_file(job->target.transaction, stat, &file.column_stats, err);
}

static hudic_status advance(hudic_job *self, hudic_worker *worker, hudic_stage *next,
                            hudic_error *err) {
    rewrite_job *job = (rewrite_job *)self;
    end_stage(job);
    HUDIC_TRY(job->read->advance(job->read, worker, &job->stage, err));
    if (job->stage.step && !job->stage.emits) {
        *next = job->stage;
        next->step = merge_step;
        next->finish_in_order = next->finish_in_order ? merge_in_order : NULL;
        return HUDIC_OK;
    }
    if (!job->handle) HUDIC_TRY(open_handle(job, err));
    if (job->stage.step) return start_encoding(job, next, err);
    job->read->close(job->read); /* which makes room for the footer */
    job->read = NULL;
    return finish_file(job, err);
}

static void close_job(hudic_job *self) {
    rewrite_job *job = (rewrite_job *)self;
    end_stage(job);
    hudic_base_handle_close(job->handle);
    if (job->read) job->read->close(job->read);
    hudic_mutex_destroy(&job->lock);
    hudic_free(job->idle);
    hudic_free(job);
}

hudic_status hudic_rewriter_start(const hudic_rewriter *rewriter, hudic_rewrite_target target,
                                  size_t slice, hudic_job **out, hudic_error *err) {
    const hudic_writer *writer = rewriter->config.writer;
    rewrite_job *job = hudic_alloc(writer->ctx, 1, sizeof *job);
    *out = job ? &job->job : NULL;
    if (!job) return hudic_no_memory(writer->ctx, err);
    hudic_slice_read read = {.slice = &rewriter->config.slices[slice], .counts = &job->counts};
    if (!rewriter->config.observe) read.chunk_taker = (hudic_chunk_taker){copy_chunks, job};
    *job = (rewrite_job){
        .job = {.advance = advance, .close = close_job, .work = hudic_slice_bytes(read.slice)},
        .rewriter = rewriter,
        .ctx = writer->ctx,
        .target = target,
        .slice = slice,
        .lock = HUDIC_MUTEX_INIT,
        .idle = hudic_alloc(writer->ctx, writer->threads, sizeof *job->idle)};
    if (!job->idle) return hudic_no_memory(writer->ctx, err);
    return hudic_reader_start(rewriter->reader, &read, &job->read, err);
}
