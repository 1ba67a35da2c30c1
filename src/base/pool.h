/* Raw memory for base/memory.c. Faulting in fresh pages costs as much as decoding into them, so
 * large blocks are kept and used again. */
#ifndef HUDIC_BASE_POOL_H
#define HUDIC_BASE_POOL_H

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

#define HUDIC_POOL_CLASSES 48

typedef struct {
    hudic_allocator allocator; /* zeroed: the system's */
    pthread_mutex_t lock;
    struct hudic_idle_block *idle[HUDIC_POOL_CLASSES];
    size_t idle_bytes, most_idle_bytes;
    size_t next_to_evict;
} hudic_pool;

/* The size to ask for, given the size that is needed. */
size_t hudic_pool_round(size_t size);

/* A NULL pool keeps nothing. `room` is how much may stay idle if fresh memory has to be taken. */
void *hudic_pool_take(hudic_pool *pool, size_t size, size_t room);
void hudic_pool_give(hudic_pool *pool, void *block, size_t size);

/* Frees the idle blocks, and keeps none from now on. */
void hudic_pool_drain(hudic_pool *pool);

#endif
