#include "base/pool.h"

#include <stdlib.h>
#include <sys/mman.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#endif
#ifndef SANITIZED
#define SANITIZED 0 /* recycling and rounding would hide faults from a sanitizer */
#endif

/* Four classes for each doubling, above 16 KiB and up to 64 MiB. */
#define SMALLEST_LOG2 14
#define SMALLEST ((size_t)1 << SMALLEST_LOG2)
#define LARGEST (SMALLEST << (HUDIC_POOL_CLASSES / 4))
/* malloc keeps freed memory of this size for itself, where no limit can reach it. */
#define MAPPED_FROM ((size_t)128 << 10)

struct hudic_idle_block {
    struct hudic_idle_block *next;
    size_t size;
};

static bool is_pooled(size_t size) {
    return !SANITIZED && size > SMALLEST && size <= LARGEST;
}

static unsigned step_log2(size_t size) {
    return 61 - (unsigned)__builtin_clzll(size - 1);
}

static size_t class_of(size_t size) {
    unsigned step = step_log2(size);
    return (size_t)(step + 2 - SMALLEST_LOG2) * 4 + ((size - 1) >> step) - 4;
}

size_t hudic_pool_round(size_t size) {
    return is_pooled(size) ? (((size - 1) >> step_log2(size)) + 1) << step_log2(size) : size;
}

static void *take_fresh(const hudic_pool *pool, size_t size) {
    if (pool && pool->allocator.allocate)
        return pool->allocator.allocate(pool->allocator.data, size);
    if (SANITIZED || size < MAPPED_FROM) return malloc(size);
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static void give_back(const hudic_pool *pool, void *block, size_t size) {
    if (pool && pool->allocator.allocate)
        pool->allocator.deallocate(pool->allocator.data, block, size);
    else if (SANITIZED || size < MAPPED_FROM)
        free(block);
    else
        munmap(block, size);
}

static struct hudic_idle_block *pop(hudic_pool *pool, size_t size_class) {
    struct hudic_idle_block *block = pool->idle[size_class];
    if (!block) return NULL;
    pool->idle[size_class] = block->next;
    pool->idle_bytes -= block->size;
    return block;
}

/* Unlocks the pool, and frees blocks until at most `room` bytes are idle. The classes take turns,
 * so sizes that are no longer asked for cannot fill the pool for good. */
static void trim_and_unlock(hudic_pool *pool, size_t room) {
    struct hudic_idle_block *evicted = NULL;
    while (pool->idle_bytes > room) {
        pool->next_to_evict = (pool->next_to_evict + 1) % HUDIC_POOL_CLASSES;
        struct hudic_idle_block *block = pop(pool, pool->next_to_evict);
        if (!block) continue;
        block->next = evicted;
        evicted = block;
    }
    pthread_mutex_unlock(&pool->lock);
    while (evicted) {
        struct hudic_idle_block *next = evicted->next;
        give_back(pool, evicted, evicted->size);
        evicted = next;
    }
}

void *hudic_pool_take(hudic_pool *pool, size_t size, size_t room) {
    if (!pool || size <= SMALLEST) return take_fresh(pool, size);
    pthread_mutex_lock(&pool->lock);
    void *block = is_pooled(size) ? pop(pool, class_of(size)) : NULL;
    trim_and_unlock(pool, room);
    return block ? block : take_fresh(pool, size);
}

void hudic_pool_give(hudic_pool *pool, void *block, size_t size) {
    if (!pool || !is_pooled(size)) {
        give_back(pool, block, size);
        return;
    }
    struct hudic_idle_block *idle = block;
    pthread_mutex_lock(&pool->lock);
    *idle = (struct hudic_idle_block){pool->idle[class_of(size)], size};
    pool->idle[class_of(size)] = idle;
    pool->idle_bytes += size;
    trim_and_unlock(pool, pool->most_idle_bytes);
}

void hudic_pool_drain(hudic_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->most_idle_bytes = 0;
    trim_and_unlock(pool, 0);
}
