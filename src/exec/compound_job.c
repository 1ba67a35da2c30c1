#include "exec/compound_job.h"

#include "base/dcheck.h"
#include "exec/memory_budget.h"

/* A generous ratio of the size of rows in memory to their size in files. */
#define EXPANSION 32

/* ---- Passes ---- */

void hudic_compound_job_start_pass(hudic_compound_job *compound) {
    hudic_passes_start_next(&compound->passes);
    compound->next_phase = compound->first_phase_of_pass;
}

void hudic_compound_job_begin_passes(hudic_compound_job *compound, size_t passes,
                                     hudic_phase first_phase) {
    hudic_passes_init(&compound->passes, passes, HUDIC_PASSES_OUTER);
    compound->first_phase_of_pass = first_phase;
    hudic_compound_job_start_pass(compound);
}

hudic_status hudic_compound_job_end_pass(hudic_compound_job *compound, hudic_error *err) {
    (void)err;
    HUDIC_DCHECK(compound->first_phase_of_pass && !compound->passes.overflowed);
    compound->next_phase = NULL;
    if (hudic_passes_is_last(&compound->passes)) return HUDIC_OK;
    hudic_count(compound->ctx, HUDIC_COUNTER_MERGE_PASSES, 1);
    hudic_compound_job_start_pass(compound);
    return HUDIC_OK;
}

hudic_status hudic_compound_job_add_keys(hudic_compound_job *compound, hudic_key_table *table,
                                         hudic_column *keys, hudic_error *err) {
    HUDIC_TRY(hudic_passes_keep_keys(compound->ctx, &compound->passes, keys, NULL, err));
    hudic_mutex_lock(&compound->lock);
    hudic_status status = hudic_key_table_add(table, keys, NULL, err);
    hudic_mutex_unlock(&compound->lock);
    return status;
}

/* ---- Subjobs ---- */

/* The worker that a subjob is given: the calling thread's scratch, with batches sent to the
 * consumer. */
typedef struct {
    hudic_worker worker;
    hudic_worker *outer;
    hudic_compound_job *compound;
    const hudic_subjob *subjob;
} inner_worker;

static hudic_status consume_batch(hudic_worker *worker, hudic_column *batch, hudic_error *err) {
    const inner_worker *inner = (inner_worker *)worker;
    const hudic_subjob *subjob = inner->subjob;
    hudic_status status = inner->compound->passes.overflowed
                              ? HUDIC_OK
                              : subjob->consume(subjob, inner->compound, inner->outer, batch, err);
    hudic_column_release(batch);
    return status;
}

static inner_worker inner_worker_for(hudic_compound_job *compound, hudic_worker *outer,
                                     size_t subjob) {
    HUDIC_DCHECK(subjob < compound->subjob_count && compound->subjobs[subjob]);
    return (inner_worker){{.scratch = outer->scratch, .emit = consume_batch},
                          outer,
                          compound,
                          compound->subjobs[subjob]};
}

static size_t max_small_bytes(const hudic_compound_job *compound) {
    return hudic_memory_budget(compound->ctx, HUDIC_SHARE_SMALL_SUBJOB);
}

hudic_status hudic_compound_job_add(hudic_compound_job *compound, hudic_subjob *subjob,
                                    hudic_error *err) {
    HUDIC_DCHECK(!compound->inner && !compound->next_subjob);
    if (!hudic_grow(compound->ctx, &compound->subjobs, compound->subjob_count + 1,
                    sizeof(void *))) {
        hudic_free(subjob);
        return hudic_no_memory(compound->ctx, err);
    }
    hudic_subjob **last = &compound->subjobs[compound->subjob_count++];
    *last = subjob;
    if (subjob->input_bytes > max_small_bytes(compound) / EXPANSION) return HUDIC_OK;
    *last = compound->subjobs[compound->small_count];
    compound->subjobs[compound->small_count++] = subjob;
    return HUDIC_OK;
}

static hudic_status run_small(hudic_job *self, hudic_worker *worker, void **local_state,
                              size_t item, hudic_error *err) {
    (void)local_state;
    hudic_compound_job *compound = (hudic_compound_job *)self;
    hudic_subjob *subjob = compound->subjobs[item];
    hudic_job *job;
    if (compound->passes.overflowed) return HUDIC_OK;
    HUDIC_TRY(subjob->start(subjob, &job, err));
    uint64_t bytes = 0;
    hudic_status status = subjob->estimate_bytes(job, worker, &bytes, err);
    /* The output queue cannot hold a step back, so one that would emit much runs as a large one. */
    if (status != HUDIC_OK || bytes > max_small_bytes(compound)) {
        job->close(job);
        return status;
    }
    inner_worker inner = inner_worker_for(compound, worker, item);
    status = hudic_job_run(job, &inner.worker, err);
    worker->scratch = inner.worker.scratch;
    hudic_free(subjob);
    compound->subjobs[item] = NULL;
    return status;
}

static hudic_status step_inner(hudic_job *self, hudic_worker *worker, void **local_state,
                               size_t item, hudic_error *err) {
    hudic_compound_job *compound = (hudic_compound_job *)self;
    if (compound->passes.overflowed) return HUDIC_OK;
    inner_worker inner = inner_worker_for(compound, worker, compound->next_subjob - 1);
    hudic_status status =
        compound->inner_stage.step(compound->inner, &inner.worker, local_state, item, err);
    worker->scratch = inner.worker.scratch;
    return status;
}

static hudic_status finish_inner(hudic_job *self, size_t item, hudic_error *err) {
    hudic_compound_job *compound = (hudic_compound_job *)self;
    if (compound->passes.overflowed) return HUDIC_OK;
    return compound->inner_stage.finish_in_order(compound->inner, item, err);
}

static void close_inner(hudic_compound_job *compound) {
    if (compound->inner) compound->inner->close(compound->inner);
    compound->inner = NULL;
}

static hudic_status advance_inner(hudic_compound_job *compound, hudic_worker *worker,
                                  hudic_stage *next, hudic_error *err) {
    inner_worker inner = inner_worker_for(compound, worker, compound->next_subjob - 1);
    hudic_status status = compound->inner->advance(compound->inner, &inner.worker, next, err);
    worker->scratch = inner.worker.scratch;
    HUDIC_TRY(status);
    if (!next->step) {
        close_inner(compound);
        return HUDIC_OK;
    }
    compound->inner_stage = *next;
    next->step = step_inner;
    if (next->finish_in_order) next->finish_in_order = finish_inner;
    next->shows_progress = false;
    return HUDIC_OK;
}

/* After the stage of the small subjobs, all that are left in the list run as large ones. */
static hudic_status start_subjobs(hudic_compound_job *compound, hudic_stage *next,
                                  hudic_error *err) {
    if (compound->small_count) {
        *next = (hudic_stage){.items = compound->small_count,
                              .step = run_small,
                              .local_state_bytes = max_small_bytes(compound)};
        compound->small_count = 0;
        return HUDIC_OK;
    }
    const hudic_subjob *subjob = compound->subjobs[compound->next_subjob++];
    return subjob ? subjob->start(subjob, &compound->inner, err) : HUDIC_OK;
}

static void clear_subjobs(hudic_compound_job *compound) {
    close_inner(compound);
    for (size_t i = 0; i < compound->subjob_count; i++)
        hudic_free(compound->subjobs[i]);
    compound->subjob_count = compound->small_count = compound->next_subjob = 0;
}

/* ---- The job ---- */

static hudic_status advance(hudic_job *self, hudic_worker *worker, hudic_stage *next,
                            hudic_error *err) {
    hudic_compound_job *compound = (hudic_compound_job *)self;
    while (!next->step) {
        *next = (hudic_stage){0};
        bool overflowed = compound->passes.overflowed;
        if (!overflowed && compound->inner) {
            HUDIC_TRY(advance_inner(compound, worker, next, err));
        } else if (!overflowed && compound->next_subjob < compound->subjob_count) {
            HUDIC_TRY(start_subjobs(compound, next, err));
        } else {
            clear_subjobs(compound);
            if (overflowed) hudic_compound_job_start_pass(compound);
            if (!compound->next_phase) break;
            HUDIC_TRY(hudic_check_cancelled(compound->ctx, err));
            compound->scratch = &worker->scratch;
            compound->stage = next;
            HUDIC_TRY(compound->next_phase(compound, err));
        }
    }
    return HUDIC_OK;
}

hudic_status hudic_compound_job_init(hudic_context *ctx, size_t budget, void (*close)(hudic_job *),
                                     hudic_compound_job *out, hudic_error *err) {
    *out = (hudic_compound_job){.job = {.advance = advance, .close = close},
                                .ctx = ctx,
                                .budget = hudic_context_create_child(ctx, budget),
                                .lock = HUDIC_MUTEX_INIT};
    if (out->budget) return HUDIC_OK;
    hudic_status status = hudic_no_memory(ctx, err);
    close(&out->job);
    return status;
}

void hudic_compound_job_release(hudic_compound_job *compound) {
    clear_subjobs(compound);
    hudic_free((void *)compound->subjobs);
    hudic_context_release(compound->budget);
    hudic_mutex_destroy(&compound->lock);
}
