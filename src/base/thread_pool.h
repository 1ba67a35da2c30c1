/* The I/O pool: threads for planning and prefetching, which mostly wait for storage. Decoding and
 * merging run on the scheduler's threads instead (exec/scheduler.h).
 *
 * Each table, plan and scan has a pool, or uses its runtime's. Work enters as a task group: one
 * function that the pool calls on request, several calls at a time. A call is a task.
 *
 * 1. Tasks only help. The owner of a group can do all of the work itself, and nobody waits for a
 *    task that has not started. So a full pool, a thread that cannot be started, and groups nested
 *    in tasks make work slower, but cannot deadlock.
 * 2. A group is in the queue if and only if it wants another task and runs fewer than `max_tasks`.
 *    It goes to the back each time, so groups take turns.
 * 3. Threads start on demand, and the last active group joins them when it closes. An idle pool has
 *    no threads and holds no memory.
 * 4. The pool's lock is never held during a task, so an owner may hold its own lock to request one.
 * 5. In the child of a fork the pool starts empty. Groups that were active stay with the parent. */
#ifndef HUDIC_BASE_THREAD_POOL_H
#define HUDIC_BASE_THREAD_POOL_H

#include <stdatomic.h>

#include "base/error.h"
#include "platform/thread.h"

/* Set `max_threads` and zero the rest. It needs no release. */
typedef struct hudic_thread_pool {
    size_t max_threads;
    atomic_int process; /* the one in which the rest is valid */

    hudic_mutex lock; /* guards all that follows, and the groups */
    hudic_cond group_queued, task_ended;
    struct hudic_task_group *first, *last; /* the queue */
    size_t queued_groups, active_groups;
    hudic_thread *threads;
    size_t thread_count, busy_threads;
    bool is_joining;
} hudic_thread_pool;

/* Set the first four members and zero the rest. */
typedef struct hudic_task_group {
    hudic_thread_pool *pool;
    /* Does one piece of work, if any is left. Returns whether there is more. */
    bool (*run)(void *state);
    void *state;
    size_t max_tasks; /* at a time; with 0 the pool is not used */

    struct hudic_task_group *next; /* in the queue */
    size_t running;
    bool is_active; /* from its first request until it has closed */
    bool wants_task, is_queued, is_closed;
} hudic_task_group;

/* Asks for one more task. Requests that have not been served yet count as one, so a task that finds
 * more work than it takes should ask again. */
void hudic_task_group_request(hudic_task_group *group);

/* Withdraws any request, ignores later ones, and waits for the tasks that are running. */
void hudic_task_group_close(hudic_task_group *group);

/* Whether a pool started the calling thread. */
bool hudic_is_pool_thread(void);

/* `thread` is below the number of threads, for state that is kept per thread. */
typedef hudic_status (*hudic_parallel_step)(void *state, size_t index, size_t thread,
                                            hudic_error *err);

struct hudic_context;

/* Calls `step` for each index below `count`, on the caller's thread and at most `threads - 1` of
 * the context's pool. They all obey the caller's cancel token. The first failure stops the rest. */
hudic_status hudic_parallel_for(struct hudic_context *ctx, size_t threads, size_t count,
                                hudic_parallel_step step, void *state, hudic_error *err);

#endif
