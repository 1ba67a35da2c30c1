/* The unit of work that threads share. A job is a sequence of stages, and a stage is a number of
 * items that can be worked on in parallel, each by one call of `step`:
 *
 *   advance -> step, step, ... -> advance -> step, step, ... -> advance (no stage) -> close
 *
 * Whoever runs a job, the scheduler or hudic_job_run(), promises this:
 *
 * 1. advance() and close() never overlap each other or a step of the same job, and they see all
 *    that the earlier calls wrote. A job needs locks only for what the steps of one stage share.
 * 2. Each item is stepped once, and a stage's local states are closed before the next advance().
 * 3. After a failure nothing more is begun. Every local state is closed, and then the job.
 *
 * In return, no step waits for another, so any number of threads can finish any job. */
#ifndef HUDIC_EXEC_JOB_H
#define HUDIC_EXEC_JOB_H

#include "column/column.h"
#include "format/codec/codec.h"

/* What a job gets from the thread that runs it. */
typedef struct hudic_worker {
    hudic_decode_scratch scratch;
    /* Outputs a batch of the job source's schema. It takes the batch, also on failure. */
    hudic_status (*emit)(struct hudic_worker *worker, hudic_column *batch, hudic_error *err);
} hudic_worker;

typedef struct hudic_job hudic_job;

typedef hudic_status (*hudic_step)(hudic_job *job, hudic_worker *worker, void **local_state,
                                   size_t item, hudic_error *err);

/* Consecutive items form a task range, and are stepped in order, one at a time. They share
 * `*local_state`, which starts as NULL and may keep, say, the current page of each column. An idle
 * thread splits a range, and takes the second half with a new local state. */
typedef struct {
    size_t items;
    hudic_step step;
    void (*close_local_state)(void *local_state);
    size_t local_state_bytes; /* about what one task range holds */
    /* Among the first `grouped_items`, a range is split only at multiples of `group_size`, because
     * the items of a group share pages. While it is on one of those items, a range holds the larger
     * of `grouped_state_bytes` and `local_state_bytes`. A step past them must free the difference.
     */
    size_t grouped_items, group_size, grouped_state_bytes;
    /* Optional. Called for each item after its step, in order and never two at once. Each item is
     * then a task range of its own, and steps run only a few items ahead. */
    hudic_status (*finish_in_order)(hudic_job *job, size_t item, hudic_error *err);
    bool emits;          /* set by a job whose batches have an order: that of the items */
    bool shows_progress; /* it is the job's last, and its items count as the job's progress */
} hudic_stage;

struct hudic_job {
    /* Called at the start, and after each stage. `*next` is zeroed, and leaving it
     * without a step ends the job. */
    hudic_status (*advance)(hudic_job *job, hudic_worker *worker, hudic_stage *next,
                            hudic_error *err);
    void (*close)(hudic_job *job);
    uint64_t work;     /* its weight in the scan's progress */
    size_t held_bytes; /* what it needs beside its shares, once it has advanced */
};

/* Runs a job to its end on the caller's thread, and closes it. */
hudic_status hudic_job_run(hudic_job *job, hudic_worker *worker, hudic_error *err);

#endif
