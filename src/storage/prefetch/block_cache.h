/* Tracks which byte ranges of a prefetching store are queued, in flight or cached, and chooses
 * which to evict. It does no I/O and takes no lock. A block is one request's range of one file:
 *
 *   DEFERRED -> QUEUED -> FETCHING -> READY <-> CONSUMED
 *
 * DEFERRED  was hinted with HUDIC_READ_LATER. Any other hint makes it QUEUED.
 * QUEUED    was hinted, and has no memory yet.
 * FETCHING  has memory, which one thread is filling.
 * READY     has bytes that are still to be read, or that were hinted with HUDIC_READ_AGAIN.
 * CONSUMED  has been read. It stays a while, since reads overlap. A new hint makes it READY.
 *
 * A block can be dropped in any state. It leaves its file at once, and its last user frees it.
 *
 * 1. The blocks of a file are sorted and do not overlap, so no byte is in flight twice.
 * 2. A fetch starts only if the block fits in `budget` beside `held`. Fetches ahead of a reader
 *    stop at 3/4 of the budget. The rest is for blocks that a reader needs now.
 * 3. Eviction takes the oldest CONSUMED block, then the oldest READY one. CONSUMED blocks have at
 *    most 1/16 of the budget, and 2 MiB.
 * 4. Only a new hint queues an evicted range again, so a small budget cannot cause a fetch loop.
 * 5. A DEFERRED block is fetched ahead only if none is QUEUED, and it fits in `target`. */
#ifndef HUDIC_STORAGE_PREFETCH_BLOCK_CACHE_H
#define HUDIC_STORAGE_PREFETCH_BLOCK_CACHE_H

#include "storage/prefetch/range_set.h"
#include "storage/storage.h"

#define HUDIC_CACHE_BUCKETS 1024

typedef enum {
    HUDIC_CACHED_DEFERRED,
    HUDIC_CACHED_QUEUED,
    HUDIC_CACHED_FETCHING,
    HUDIC_CACHED_READY,
    HUDIC_CACHED_CONSUMED,
    HUDIC_CACHED_STATES
} hudic_cached_state;

typedef struct hudic_cached_block {
    struct hudic_cached_block *older, *newer; /* among those in its state */
    struct hudic_cached_file *file;
    uint64_t start, end;
    uint8_t *data;
    size_t users; /* threads that fill it or copy from it */
    hudic_cached_state state;
    bool keep;       /* it was hinted with HUDIC_READ_AGAIN */
    bool is_dropped; /* its last user frees it */
} hudic_cached_block;

typedef struct hudic_cached_file {
    struct hudic_cached_file *next; /* in its bucket */
    hudic_file *source;
    size_t openers;
    size_t references;           /* its openers and its blocks */
    hudic_cached_block **blocks; /* in the order of their offsets, without overlaps */
    size_t count;
    hudic_range_set unread; /* bytes that were hinted, but not to be kept, and are not read yet */
} hudic_cached_file;

typedef struct {
    hudic_context *ctx;
    size_t budget, target;
    struct {
        hudic_cached_block *oldest, *newest;
        size_t count;
        uint64_t bytes;
    } states[HUDIC_CACHED_STATES];
    size_t held; /* bytes in all blocks, including dropped ones that are still in use */
    hudic_cached_file *buckets[HUDIC_CACHE_BUCKETS];
} hudic_block_cache;

/* The entry for the path and size of `source`, which it takes over, also when it returns NULL. */
hudic_cached_file *hudic_cache_open(hudic_block_cache *cache, hudic_file *source);
void hudic_cache_close(hudic_block_cache *cache, hudic_cached_file *file);

/* Queues the parts of these ranges that no block covers, as far as memory allows. */
void hudic_cache_hint(hudic_block_cache *cache, hudic_cached_file *file, const hudic_range *ranges,
                      size_t count, hudic_read_intent intent);
void hudic_cache_forget(hudic_block_cache *cache, hudic_cached_file *file, hudic_range range);

/* The first block that ends after `offset`, or NULL. */
hudic_cached_block *hudic_cache_find(const hudic_cached_file *file, uint64_t offset);

/* As hudic_store_set_prefetch_target(). */
size_t hudic_cache_set_target(hudic_block_cache *cache, size_t bytes);

/* The next queued block, if there is room to fetch it ahead of its reader. */
hudic_cached_block *hudic_cache_next_ahead(const hudic_block_cache *cache);

/* Gives a queued block its memory, evicting others if needed, and makes the caller its user.
 * On false, the block has been dropped. */
bool hudic_cache_begin_fetch(hudic_block_cache *cache, hudic_cached_block *block);
void hudic_cache_end_fetch(hudic_block_cache *cache, hudic_cached_block *block, bool succeeded);

/* A user has finished copying `range` from the block. */
void hudic_cache_end_read(hudic_block_cache *cache, hudic_cached_block *block, hudic_range range);

#endif
