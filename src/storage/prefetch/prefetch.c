/* The prefetching store: a wrapper of a remote store that fetches hinted ranges before they are
 * read.
 *
 * Prefetching has three layers. Each only gives hints to the next, so a hint may be dropped.
 *
 *   reader/prefetch/slices.c     opens the next slices early, and chooses files to hold whole
 *   reader/prefetch/readahead.c  turns a cursor's position in a larger file into byte ranges
 *   storage/prefetch/            coalesces ranges into blocks, fetches them and caches them
 *
 * This file does the I/O and the locking, and block_cache.h has the states of a block.
 *
 * 1. A reader waits only for requests that are in flight, never for memory or a pool thread. It
 *    fetches a queued block itself, and reads bytes that no block has straight from the store.
 * 2. At most the store's concurrency of requests are in flight, those of readers included.
 * 3. The lock is not held during a request or a copy. The block's `users` keeps it alive meanwhile.
 * 4. A fetch that fails in the pool is dropped. The reader repeats it, and reports the error. */
#include "base/cancel.h"
#include "base/dcheck.h"
#include "base/thread_pool.h"
#include "storage/driver.h"
#include "storage/prefetch/block_cache.h"

#define MAX_BUDGET ((size_t)256 << 20)
#define SHARE_OF_LIMIT 4

typedef struct {
    hudic_store *source;
    hudic_task_group tasks; /* each fetches one queued block */

    hudic_mutex lock; /* guards all that follows */
    hudic_cond block_arrived, request_ended;
    hudic_block_cache cache;
    size_t requests; /* in flight */
} prefetching_store;

/* Reads from the store once it can take another request, and unlocks meanwhile. */
static hudic_status request(prefetching_store *prefetcher, hudic_file *source, uint64_t offset,
                            size_t size, void *into, hudic_error *err) {
    while (prefetcher->requests == prefetcher->source->concurrency)
        HUDIC_TRY(hudic_cancellable_wait(source->ctx, &prefetcher->request_ended, &prefetcher->lock,
                                         err));
    HUDIC_DCHECK(prefetcher->requests < prefetcher->source->concurrency);
    prefetcher->requests++;
    hudic_mutex_unlock(&prefetcher->lock);
    hudic_status status = hudic_file_read(source, offset, size, into, err);
    hudic_mutex_lock(&prefetcher->lock);
    prefetcher->requests--;
    hudic_cond_signal(&prefetcher->request_ended);
    return status;
}

/* Fills a block whose fetch has begun, and unlocks meanwhile. */
static hudic_status fetch(prefetching_store *prefetcher, hudic_cached_block *block,
                          hudic_error *err) {
    hudic_status status = request(prefetcher, block->file->source, block->start,
                                  block->end - block->start, block->data, err);
    hudic_cache_end_fetch(&prefetcher->cache, block, status == HUDIC_OK);
    hudic_cond_broadcast(&prefetcher->block_arrived);
    return status;
}

/* Call it after anything that queues a block or frees memory. */
static void wake_worker(prefetching_store *prefetcher) {
    if (hudic_cache_next_ahead(&prefetcher->cache)) hudic_task_group_request(&prefetcher->tasks);
}

static bool fetch_next_block(void *state) {
    prefetching_store *prefetcher = state;
    hudic_mutex_lock(&prefetcher->lock);
    hudic_cached_block *block = hudic_cache_next_ahead(&prefetcher->cache);
    if (block && hudic_cache_begin_fetch(&prefetcher->cache, block)) {
        wake_worker(prefetcher);
        fetch(prefetcher, block, NULL);
    }
    bool has_more = hudic_cache_next_ahead(&prefetcher->cache) != NULL;
    hudic_mutex_unlock(&prefetcher->lock);
    return has_more;
}

static void wake_worker_and_unlock(prefetching_store *prefetcher) {
    wake_worker(prefetcher);
    hudic_mutex_unlock(&prefetcher->lock);
}

/* Sets `*out` to the block that holds the byte at `offset`, once it has arrived. If there is none,
 * `*out` is the next one, or NULL. */
static hudic_status await_block(prefetching_store *prefetcher, const hudic_cached_file *file,
                                uint64_t offset, hudic_cached_block **out, hudic_error *err) {
    for (;;) {
        hudic_cached_block *block = *out = hudic_cache_find(file, offset);
        if (!block || block->start > offset || block->state >= HUDIC_CACHED_READY) return HUDIC_OK;
        if (block->state == HUDIC_CACHED_FETCHING)
            HUDIC_TRY(hudic_cancellable_wait(prefetcher->cache.ctx, &prefetcher->block_arrived,
                                             &prefetcher->lock, err));
        else if (hudic_cache_begin_fetch(&prefetcher->cache, block))
            HUDIC_TRY(fetch(prefetcher, block, err));
    }
}

/* Reads as much of a range as one block holds, or as lies before the next block. It unlocks
 * meanwhile. */
static hudic_status read_part(prefetching_store *prefetcher, const hudic_cached_file *file,
                              uint64_t offset, size_t *size, uint8_t *into, hudic_error *err) {
    hudic_cached_block *block;
    HUDIC_TRY(await_block(prefetcher, file, offset, &block, err));
    if (!block || block->start > offset) {
        if (block) *size = HUDIC_MIN(*size, block->start - offset);
        wake_worker(prefetcher);
        return request(prefetcher, file->source, offset, *size, into, err);
    }
    *size = HUDIC_MIN(*size, block->end - offset);
    block->users++;
    wake_worker_and_unlock(prefetcher);
    memcpy(into, block->data + (offset - block->start), *size);
    hudic_mutex_lock(&prefetcher->lock);
    hudic_cache_end_read(&prefetcher->cache, block, (hudic_range){offset, *size});
    return HUDIC_OK;
}

static hudic_status read_range(hudic_file *file, uint64_t offset, size_t size, void *into,
                               hudic_error *err) {
    prefetching_store *prefetcher = file->store->state;
    hudic_status status = HUDIC_OK;
    hudic_mutex_lock(&prefetcher->lock);
    for (size_t done = 0, part; status == HUDIC_OK && done < size; done += part) {
        part = size - done;
        status =
            read_part(prefetcher, file->state, offset + done, &part, (uint8_t *)into + done, err);
    }
    wake_worker_and_unlock(prefetcher);
    return status;
}

static hudic_status list_folder(hudic_store *store, const char *folder, hudic_listing *listing,
                                hudic_error *err) {
    hudic_store *source = ((prefetching_store *)store->state)->source;
    return source->driver->list(source, folder, listing, err);
}

/* Takes `source`, also on failure. */
static hudic_status wrap_file(hudic_file *file, hudic_file *source, hudic_error *err) {
    prefetching_store *prefetcher = file->store->state;
    file->size = source->size;
    hudic_mutex_lock(&prefetcher->lock);
    file->state = hudic_cache_open(&prefetcher->cache, source);
    hudic_mutex_unlock(&prefetcher->lock);
    return file->state ? HUDIC_OK : hudic_no_memory(prefetcher->cache.ctx, err);
}

static hudic_status open_file(hudic_file *file, hudic_error *err) {
    prefetching_store *prefetcher = file->store->state;
    hudic_file *source;
    HUDIC_TRY(hudic_driver_open_file(prefetcher->cache.ctx, prefetcher->source, file->path,
                                     file->size, &source, err));
    return wrap_file(file, source, err);
}

static void close_file(hudic_file *file) {
    if (!file->state) return;
    prefetching_store *prefetcher = file->store->state;
    hudic_mutex_lock(&prefetcher->lock);
    hudic_cache_close(&prefetcher->cache, file->state);
    wake_worker_and_unlock(prefetcher);
}

static void release_prefetcher(void *state) {
    prefetching_store *prefetcher = state;
    hudic_task_group_close(&prefetcher->tasks);
    HUDIC_DCHECK(!prefetcher->requests && !prefetcher->cache.held); /* all files are closed */
    hudic_cond_destroy(&prefetcher->block_arrived);
    hudic_cond_destroy(&prefetcher->request_ended);
    hudic_mutex_destroy(&prefetcher->lock);
    hudic_store_release(prefetcher->source);
    hudic_free(prefetcher);
}

static const hudic_driver prefetch_driver = {.list = list_folder,
                                             .read = read_range,
                                             .open = open_file,
                                             .close = close_file,
                                             .release = release_prefetcher};

static prefetching_store *prefetcher_of(const hudic_store *store) {
    return store->driver == &prefetch_driver ? store->state : NULL;
}

static prefetching_store *create_prefetcher(hudic_context *ctx, hudic_store *source,
                                            size_t max_tasks) {
    prefetching_store *prefetcher = hudic_calloc(ctx, 1, sizeof *prefetcher);
    if (!prefetcher) return NULL;
    prefetcher->source = hudic_store_retain(source);
    prefetcher->tasks = (hudic_task_group){.pool = hudic_context_thread_pool(ctx),
                                           .run = fetch_next_block,
                                           .state = prefetcher,
                                           .max_tasks = max_tasks};
    prefetcher->cache.ctx = ctx;
    prefetcher->cache.budget = HUDIC_MIN(hudic_context_limit(ctx) / SHARE_OF_LIMIT, MAX_BUDGET);
    hudic_mutex_init(&prefetcher->lock);
    hudic_cond_init(&prefetcher->block_arrived);
    hudic_cond_init(&prefetcher->request_ended);
    return prefetcher;
}

hudic_status hudic_store_open_prefetching(hudic_context *ctx, hudic_store *store, bool use_threads,
                                          hudic_store **out, hudic_error *err) {
    if (!hudic_store_is_remote(store) || prefetcher_of(store)) {
        *out = hudic_store_retain(store);
        return HUDIC_OK;
    }
    *out = hudic_store_create(ctx);
    if (!*out) return hudic_no_memory(ctx, err);
    (*out)->driver = &prefetch_driver;
    (*out)->concurrency = store->concurrency;
    (*out)->location = hudic_retain(store->location);
    (*out)->state = create_prefetcher(ctx, store, use_threads ? store->concurrency : 0);
    if ((*out)->state) return HUDIC_OK;
    hudic_store_release(*out);
    *out = NULL;
    return hudic_no_memory(ctx, err);
}

hudic_status hudic_file_open_beside(hudic_context *ctx, hudic_store *prefetching,
                                    hudic_store *store, const char *path, hudic_file **out,
                                    hudic_error *err) {
    prefetching_store *prefetcher = prefetcher_of(prefetching);
    if (!prefetcher || !hudic_store_is_remote(store))
        return hudic_file_open(ctx, store, path, HUDIC_SIZE_UNKNOWN, out, err);
    hudic_file *source;
    *out = NULL;
    HUDIC_TRY(
        hudic_file_open(prefetcher->cache.ctx, store, path, HUDIC_SIZE_UNKNOWN, &source, err));
    hudic_file *file = hudic_alloc(ctx, 1, sizeof *file);
    if (!file) {
        hudic_file_close(source);
        return hudic_no_memory(ctx, err);
    }
    *file = (hudic_file){.ctx = ctx,
                         .store = hudic_store_retain(prefetching),
                         .full_path = hudic_retain(source->full_path),
                         .path = source->path,
                         .descriptor = -1};
    hudic_status status = wrap_file(file, source, err);
    if (status == HUDIC_OK)
        *out = file;
    else
        hudic_file_close(file);
    return status;
}

size_t hudic_store_prefetch_budget(const hudic_store *store) {
    return prefetcher_of(store) ? prefetcher_of(store)->cache.budget : 0;
}

size_t hudic_store_set_prefetch_target(hudic_store *store, size_t bytes) {
    prefetching_store *prefetcher = prefetcher_of(store);
    if (!prefetcher) return 0;
    hudic_mutex_lock(&prefetcher->lock);
    size_t target = hudic_cache_set_target(&prefetcher->cache, bytes);
    wake_worker_and_unlock(prefetcher);
    return target;
}

/* NULL if there is no memory, and then `*count` stays. */
static hudic_range *ranges_not_kept(const hudic_file *file, const hudic_range *ranges,
                                    size_t *count) {
    hudic_range *missing = hudic_alloc(file->ctx, *count, sizeof *missing);
    if (!missing) return NULL;
    size_t found = 0;
    for (size_t i = 0; i < *count; i++) {
        missing[found] = ranges[i];
        hudic_cached_file_trim(file->cached, &missing[found], NULL);
        found += missing[found].size > 0;
    }
    *count = found;
    return missing;
}

void hudic_file_prefetch(hudic_file *file, const hudic_range *ranges, size_t count,
                         hudic_read_intent intent) {
    prefetching_store *prefetcher = prefetcher_of(file->store);
    if (!prefetcher || !count) return;
    hudic_range *missing = file->cached ? ranges_not_kept(file, ranges, &count) : NULL;
    hudic_mutex_lock(&prefetcher->lock);
    if (count)
        hudic_cache_hint(&prefetcher->cache, file->state, missing ? missing : ranges, count,
                         intent);
    wake_worker_and_unlock(prefetcher);
    hudic_free(missing);
}

void hudic_file_forget(hudic_file *file, hudic_range range) {
    prefetching_store *prefetcher = prefetcher_of(file->store);
    if (!prefetcher) return;
    hudic_mutex_lock(&prefetcher->lock);
    hudic_cache_forget(&prefetcher->cache, file->state, range);
    wake_worker_and_unlock(prefetcher);
}
