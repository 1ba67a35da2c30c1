/* A job that runs other jobs, its subjobs, and consumes the batches that they emit. It presents
 * their stages as its own, so all the threads work on them, and stop when the output queue is full.
 *
 * Its owner writes it as a chain of phases:
 *
 *   PHASE -> [its own stage] -> [SMALL subjobs] -> [LARGE subjob]... -> the next PHASE, or the end
 *
 * PHASE  is a call of `next_phase`. It names the phase after it, and may add subjobs or set up one
 *        stage of its own.
 * SMALL  subjobs are the items of one stage. Each runs from start to end on one thread.
 * LARGE  subjobs run one after another, each with all the threads.
 *
 * What the job holds for each key must fit in `budget`, so it can work in passes (exec/passes.h).
 *
 * 1. A phase is called on one thread, while no step runs and no subjob is open.
 * 2. Each subjob is consumed once, in no fixed order, before the next phase is called.
 * 3. Once a pass has overflowed, batches are dropped and subjobs skipped. The next phase is then
 *    the first of the pass, which must release what the abandoned attempt holds.
 * 4. The batches of a subjob never reach the scan. Only what a consumer or a stage emits does. */
#ifndef HUDIC_EXEC_COMPOUND_JOB_H
#define HUDIC_EXEC_COMPOUND_JOB_H

#include "column/key_table.h"
#include "exec/job.h"
#include "exec/passes.h"
#include "platform/thread.h"

typedef struct hudic_compound_job hudic_compound_job;
typedef struct hudic_subjob hudic_subjob;

typedef hudic_status (*hudic_phase)(hudic_compound_job *compound, hudic_error *err);

/* A job that is not started yet. It is the first member of a struct with the owner's arguments. */
struct hudic_subjob {
    uint64_t input_bytes; /* as stored */
    /* It is called again if the estimate shows that a subjob with a small input is large. */
    hudic_status (*start)(const hudic_subjob *subjob, hudic_job **out, hudic_error *err);
    /* The size in memory of all that a job which has just been started will emit. */
    hudic_status (*estimate_bytes)(hudic_job *job, hudic_worker *worker, uint64_t *bytes,
                                   hudic_error *err);
    /* Called on many threads at once. It may change or take the batch. */
    hudic_status (*consume)(const hudic_subjob *subjob, hudic_compound_job *compound,
                            hudic_worker *worker, hudic_column *batch, hudic_error *err);
};

/* The first member of its owner's struct. */
struct hudic_compound_job {
    hudic_job job;
    hudic_context *ctx, *budget;
    hudic_mutex lock;       /* for the state that the owner's consumers share */
    hudic_phase next_phase; /* NULL: the job ends */
    hudic_passes passes;

    /* Valid only during a phase. */
    hudic_decode_scratch *scratch; /* the calling thread's */
    hudic_stage *stage;            /* zeroed, for a phase that has a stage of its own */

    /* Private. */
    hudic_phase first_phase_of_pass;
    hudic_subjob **subjobs; /* the small ones first; NULL once a small one has run */
    size_t subjob_count, small_count, next_subjob;
    hudic_job *inner; /* the job of the large subjob before `next_subjob` */
    hudic_stage inner_stage;
};

/* A `budget` of 0 is no limit. `close` must call hudic_compound_job_release(), and is also called
 * if this fails. */
hudic_status hudic_compound_job_init(hudic_context *ctx, size_t budget, void (*close)(hudic_job *),
                                     hudic_compound_job *out, hudic_error *err);
void hudic_compound_job_release(hudic_compound_job *compound);

/* Called in a phase, to run a subjob after it. Takes `subjob`, which must come from hudic_alloc(),
 * also on failure. */
hudic_status hudic_compound_job_add(hudic_compound_job *compound, hudic_subjob *subjob,
                                    hudic_error *err);

/* Starts the first of at least `passes` passes. Each begins with `first_phase`. */
void hudic_compound_job_begin_passes(hudic_compound_job *compound, size_t passes,
                                     hudic_phase first_phase);
/* Starts the next pass, or after hudic_passes_rewind() the same one. */
void hudic_compound_job_start_pass(hudic_compound_job *compound);
/* The last phase of a pass. It goes on to the next pass or, after the last, ends the job. */
hudic_status hudic_compound_job_end_pass(hudic_compound_job *compound, hudic_error *err);

/* Cuts `keys` to those of the pass, and adds them to `table` under the job's lock. */
hudic_status hudic_compound_job_add_keys(hudic_compound_job *compound, hudic_key_table *table,
                                         hudic_column *keys, hudic_error *err);

#endif
