/* Decides which task a thread runs next. It is only bookkeeping: the scheduler calls it under its
 * lock, and runs the task outside.
 *
 * An open job has one of a fixed number of entries:
 *
 *   FREE -> ADVANCING <-> IN_STAGE          ADVANCING -> FREE when the job ends or fails
 *   ADVANCING -> PARKED -> ADVANCING        closed for lack of memory, and started again
 *
 * The items of its stage are assigned to task ranges, of which there are two for each thread:
 *
 *   unused -> BUSY <-> IDLE                 BUSY -> unused after the range's last item
 *   unused -> BUSY -> AWAITS_FINISH -> unused         in a stage with finish_in_order
 *
 * 1. One thread owns an ADVANCING job or a BUSY range. Others may only lower a BUSY range's `end`.
 * 2. Only a job that is IN_STAGE has ranges. It advances when it has none and all items are
 *    finished.
 * 3. finished <= assigned <= stage.items. The ranges of a job are disjoint, and below `assigned`.
 * 4. An IDLE range has items left. No range is split while one is IDLE.
 * 5. `local_state_bytes` is the sum over the ranges in use. It is within its maximum, except that
 *    one range may always open, so that the scan makes progress.
 * 6. Jobs start in order, and the one at `barrier` only when no job is open. None starts while one
 *    is PARKED, which does not count as open.
 * 7. `held_bytes` is the sum over the open jobs. A job is taken to need as much as the last one
 * did, and starts only if that is within the maximum, or if no job is open. */
#ifndef HUDIC_EXEC_WORK_QUEUE_H
#define HUDIC_EXEC_WORK_QUEUE_H

#include "exec/job_source.h"

typedef struct {
    enum { HUDIC_JOB_FREE, HUDIC_JOB_ADVANCING, HUDIC_JOB_IN_STAGE, HUDIC_JOB_PARKED } state;
    size_t index; /* in the job source */
    hudic_job *job;
    hudic_stage stage;
    size_t assigned, finished;       /* items */
    struct hudic_task_range *ranges; /* a list of those in use */
    size_t held_bytes;
    bool is_finishing;   /* a thread is in finish_in_order() */
    uint64_t work_shown; /* what it has added to the progress */
} hudic_active_job;

typedef struct hudic_task_range {
    hudic_active_job *active; /* NULL: the range is unused */
    struct hudic_task_range *sibling;
    size_t next, end;
    void *local_state;
    size_t local_state_bytes;
    uint64_t rows_emitted; /* by the failed steps of its next item */
    enum { HUDIC_TASK_RANGE_IDLE, HUDIC_TASK_RANGE_BUSY, HUDIC_TASK_RANGE_AWAITS_FINISH } state;
} hudic_task_range;

typedef struct {
    enum { HUDIC_TASK_NONE, HUDIC_TASK_ADVANCE, HUDIC_TASK_STEP, HUDIC_TASK_FINISH } kind;
    hudic_active_job *active;
    hudic_task_range *range;
    size_t item;
} hudic_task;

typedef struct {
    hudic_active_job *active_jobs;
    hudic_task_range *ranges;
    size_t active_job_count, range_count;
    size_t jobs_started, job_count, jobs_open, jobs_parked, max_open_jobs, barrier;
    size_t held_bytes, last_held_bytes, max_held_bytes;
    size_t local_state_bytes, max_local_state_bytes;
} hudic_work_queue;

hudic_status hudic_work_queue_init(hudic_context *ctx, const hudic_job_source *source,
                                   size_t threads, hudic_work_queue *out, hudic_error *err);
/* Closes the local states and jobs that are still open. */
void hudic_work_queue_release(hudic_work_queue *queue);

/* Takes a task, or gives HUDIC_TASK_NONE. It prefers the range and the job of `last`, the thread's
 * previous task, whose data is still in that core's cache. */
hudic_task hudic_work_queue_take(hudic_work_queue *queue, hudic_task last);

/* Counts what a job holds after its first advance. Returns whether it fits beside the others. */
bool hudic_work_queue_hold(hudic_work_queue *queue, hudic_active_job *active, size_t bytes);
/* Notes that a job was closed: for good, or to be started again. */
void hudic_work_queue_end_job(hudic_work_queue *queue, hudic_active_job *active, bool parks);

/* Frees a range whose items are all finished and whose local state is closed. */
void hudic_work_queue_end_range(hudic_work_queue *queue, hudic_task_range *range);

static inline bool hudic_work_queue_is_done(const hudic_work_queue *queue) {
    return queue->jobs_started == queue->job_count && !queue->jobs_open && !queue->jobs_parked;
}

#endif
