/* Small allocations are the commonest thing that threads do to shared state. So each thread has a
 * shard of its context, on cache lines of its own, where it counts them and keeps freed ones. */
#ifndef HUDIC_BASE_SHARD_H
#define HUDIC_BASE_SHARD_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

#define HUDIC_SHARDS 32
#define HUDIC_SHARD_LARGEST ((size_t)16 << 10)
#define HUDIC_SHARD_CLASSES 28

typedef struct {
    atomic_size_t allocations;  /* that are live; together they hold one reference to the context */
    _Atomic int64_t unreported; /* bytes, which the context's own count lacks */

    pthread_mutex_t lock;
    struct hudic_spare_block *spares[HUDIC_SHARD_CLASSES];
    size_t spare_room; /* bytes that may still be kept */
    char padding[64];
} hudic_shard;

/* The calling thread's. Threads share one only if there are more than HUDIC_SHARDS. */
unsigned hudic_shard_index(void);

/* The size of the class that holds `size`, which is at most HUDIC_SHARD_LARGEST. */
size_t hudic_shard_round(size_t size);

/* These stand in for malloc and free. */
void *hudic_shard_take(hudic_shard *shard, size_t size);
void hudic_shard_give(hudic_shard *shard, void *block, size_t size);

/* Frees the spare blocks, and keeps none from now on. */
void hudic_shard_drain(hudic_shard *shard);

#endif
