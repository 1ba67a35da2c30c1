#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

size_t hudic_core_count(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (size_t)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

bool hudic_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    for (size_t i = 0; i < HUDIC_COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

typedef struct {
    hudic_parallel_step step;
    void *state;
    size_t count;
    atomic_size_t next_index, next_thread;
    pthread_mutex_t lock;
    /* The failure with the lowest index is reported, so the message does not depend on timing. */
    size_t failed_index;
    hudic_status status;
    hudic_error *err;
} loop;

static void *take_steps(void *argument) {
    loop *shared = argument;
    size_t thread = shared->next_thread++;
    for (size_t index = shared->next_index++; index < shared->count; index = shared->next_index++) {
        hudic_error err;
        hudic_status status = shared->step(shared->state, index, thread, &err);
        if (status == HUDIC_OK) continue;
        shared->next_index = shared->count;
        pthread_mutex_lock(&shared->lock);
        if (index < shared->failed_index) {
            shared->failed_index = index;
            shared->status = status;
            if (shared->err) *shared->err = err;
        }
        pthread_mutex_unlock(&shared->lock);
    }
    return NULL;
}

hudic_status hudic_parallel_for(hudic_context *ctx, size_t threads, size_t count,
                                hudic_parallel_step step, void *state, hudic_error *err) {
    loop shared = {.step = step,
                   .state = state,
                   .count = count,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .failed_index = SIZE_MAX,
                   .err = err};
    size_t wanted = HUDIC_MIN(threads, count), started = 0;
    pthread_t *helpers = wanted > 1 ? hudic_alloc(ctx, wanted - 1, sizeof *helpers) : NULL;
    /* Threads that cannot be had only make it slower. */
    while (helpers && started + 1 < wanted &&
           hudic_thread_start(&helpers[started], take_steps, &shared))
        started++;
    take_steps(&shared);
    while (started)
        pthread_join(helpers[--started], NULL);
    hudic_free(helpers);
    pthread_mutex_destroy(&shared.lock);
    return shared.status;
}
