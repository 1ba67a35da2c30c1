#include "base/thread_pool.h"

#include "base/cancel.h"
#include "base/dcheck.h"
#include "base/memory/context.h"

static _Thread_local bool is_pool_thread;

bool hudic_is_pool_thread(void) {
    return is_pool_thread;
}

static void start_empty(void *argument) {
    hudic_thread_pool *pool = argument;
    hudic_mutex_init(&pool->lock);
    hudic_cond_init(&pool->group_queued);
    hudic_cond_init(&pool->task_ended);
    pool->first = pool->last = NULL;
    pool->threads = NULL; /* not freed: the parent may have been resizing it */
    pool->queued_groups = pool->active_groups = pool->thread_count = pool->busy_threads = 0;
    pool->is_joining = false;
}

static void lock_pool(hudic_thread_pool *pool) {
    hudic_once_per_process(&pool->process, start_empty, pool);
    hudic_mutex_lock(&pool->lock);
}

static bool enqueue_if_ready(hudic_thread_pool *pool, hudic_task_group *group) {
    if (group->is_queued || group->is_closed || !group->wants_task ||
        group->running == group->max_tasks)
        return false;
    group->is_queued = true;
    group->next = NULL;
    *(pool->first ? &pool->last->next : &pool->first) = group;
    pool->last = group;
    pool->queued_groups++;
    return true;
}

static void dequeue(hudic_thread_pool *pool, hudic_task_group *group) {
    hudic_task_group **link = &pool->first, *before = NULL;
    for (; *link != group; link = &before->next)
        before = *link;
    *link = group->next;
    if (pool->last == group) pool->last = before;
    pool->queued_groups--;
    group->is_queued = group->wants_task = false;
}

/* Unlocks the pool while the task runs. */
static void run_task(hudic_thread_pool *pool, hudic_task_group *group) {
    HUDIC_DCHECK(group->is_active && !group->is_closed && group->running < group->max_tasks);
    dequeue(pool, group);
    group->running++;
    pool->busy_threads++;
    hudic_mutex_unlock(&pool->lock);
    bool has_more = group->run(group->state);
    hudic_mutex_lock(&pool->lock);
    pool->busy_threads--;
    group->running--;
    group->wants_task |= has_more;
    enqueue_if_ready(pool, group); /* this thread is free to serve the queue */
    if (group->is_closed && !group->running) hudic_cond_broadcast(&pool->task_ended);
}

static void *serve(void *argument) {
    hudic_thread_pool *pool = argument;
    is_pool_thread = true;
    hudic_mutex_lock(&pool->lock);
    while (!pool->is_joining) {
        if (pool->first)
            run_task(pool, pool->first);
        else
            hudic_cond_wait(&pool->group_queued, &pool->lock);
    }
    hudic_mutex_unlock(&pool->lock);
    return NULL;
}

static void wake_or_start_thread(hudic_thread_pool *pool) {
    hudic_cond_signal(&pool->group_queued);
    if (pool->thread_count - pool->busy_threads < pool->queued_groups &&
        pool->thread_count < pool->max_threads &&
        HUDIC_RESERVE(NULL, pool->threads, pool->thread_count + 1) &&
        hudic_thread_start(&pool->threads[pool->thread_count], serve, pool))
        pool->thread_count++;
}

void hudic_task_group_request(hudic_task_group *group) {
    if (!group->max_tasks) return;
    hudic_thread_pool *pool = group->pool;
    lock_pool(pool);
    while (pool->is_joining)
        hudic_cond_wait(&pool->task_ended, &pool->lock);
    if (!group->is_closed) {
        pool->active_groups += !group->is_active;
        group->is_active = group->wants_task = true;
        if (enqueue_if_ready(pool, group)) wake_or_start_thread(pool);
    }
    hudic_mutex_unlock(&pool->lock);
}

/* The caller is not one of the threads, since a task's own group is active while it runs. */
static void join_threads(hudic_thread_pool *pool) {
    HUDIC_DCHECK(!pool->first && !pool->queued_groups && !pool->busy_threads);
    pool->is_joining = true;
    hudic_cond_broadcast(&pool->group_queued);
    hudic_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        hudic_thread_join(pool->threads[i]);
    hudic_mutex_lock(&pool->lock);
    hudic_free(pool->threads);
    pool->threads = NULL;
    pool->thread_count = 0;
    pool->is_joining = false;
    hudic_cond_broadcast(&pool->task_ended);
}

void hudic_task_group_close(hudic_task_group *group) {
    if (!group->max_tasks) return;
    hudic_thread_pool *pool = group->pool;
    lock_pool(pool);
    group->is_closed = true;
    if (group->is_queued) dequeue(pool, group);
    while (group->running)
        hudic_cond_wait(&pool->task_ended, &pool->lock);
    if (group->is_active && --pool->active_groups == 0) join_threads(pool);
    group->is_active = false;
    hudic_mutex_unlock(&pool->lock);
}

/* ---- Parallel loops ---- */

typedef struct {
    hudic_task_group group;
    hudic_cancel_token *cancel_token;
    hudic_parallel_step step;
    void *state;
    size_t count, threads;
    atomic_size_t next_index, next_thread;

    hudic_mutex lock;
    /* The failure with the lowest index is reported, so the message does not depend on timing. */
    size_t failed_index;
    hudic_status status;
    hudic_error *err;
} parallel_loop;

static void record_failure(parallel_loop *loop, size_t index, hudic_status status,
                           const hudic_error *err) {
    loop->next_index = loop->count;
    hudic_mutex_lock(&loop->lock);
    if (index < loop->failed_index) {
        loop->failed_index = index;
        loop->status = status;
        if (loop->err) *loop->err = *err;
    }
    hudic_mutex_unlock(&loop->lock);
}

/* Each thread that joins the loop asks for the next one. */
static bool take_steps(void *argument) {
    parallel_loop *loop = argument;
    size_t thread = loop->next_thread++;
    if (thread + 1 < loop->threads && loop->next_index < loop->count)
        hudic_task_group_request(&loop->group);
    hudic_cancel_token *before = hudic_cancel_token_bind(loop->cancel_token);
    for (size_t index = loop->next_index++; index < loop->count; index = loop->next_index++) {
        hudic_error err;
        hudic_status status = loop->step(loop->state, index, thread, &err);
        if (status != HUDIC_OK) record_failure(loop, index, status, &err);
    }
    hudic_cancel_token_bind(before);
    return false;
}

hudic_status hudic_parallel_for(hudic_context *ctx, size_t threads, size_t count,
                                hudic_parallel_step step, void *state, hudic_error *err) {
    parallel_loop loop = {.cancel_token = hudic_bound_cancel_token(),
                          .step = step,
                          .state = state,
                          .count = count,
                          .threads = HUDIC_MAX(HUDIC_MIN(threads, count), 1),
                          .lock = HUDIC_MUTEX_INIT,
                          .failed_index = SIZE_MAX,
                          .err = err};
    loop.group = (hudic_task_group){.pool = hudic_context_thread_pool(ctx),
                                    .run = take_steps,
                                    .state = &loop,
                                    .max_tasks = loop.threads - 1};
    take_steps(&loop);
    hudic_task_group_close(&loop.group);
    hudic_mutex_destroy(&loop.lock);
    return loop.status;
}
