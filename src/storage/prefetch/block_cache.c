#include "storage/prefetch/block_cache.h"

#include <stdlib.h>

#include "base/dcheck.h"
#include "storage/driver.h"
#include "storage/prefetch/coalesce.h"

#define MIN_BLOCK_SIZE ((size_t)16 << 10)
#define MAX_BLOCK_SIZE ((size_t)3 << 20) /* larger ones would not reuse freed pages */
#define MAX_CONSUMED_BYTES ((size_t)2 << 20)
/* More than this in flight only delays the blocks that are needed first. */
#define MAX_BYTES_IN_FLIGHT ((size_t)64 << 20)

static size_t size_of(const hudic_cached_block *block) {
    return block->end - block->start;
}

static void enter_state(hudic_block_cache *cache, hudic_cached_block *block,
                        hudic_cached_state state) {
    block->state = state;
    block->older = cache->states[state].newest;
    block->newer = NULL;
    *(block->older ? &block->older->newer : &cache->states[state].oldest) = block;
    cache->states[state].newest = block;
    cache->states[state].count++;
    cache->states[state].bytes += size_of(block);
}

static void leave_state(hudic_block_cache *cache, hudic_cached_block *block) {
    hudic_cached_state state = block->state;
    *(block->older ? &block->older->newer : &cache->states[state].oldest) = block->newer;
    *(block->newer ? &block->newer->older : &cache->states[state].newest) = block->older;
    cache->states[state].count--;
    cache->states[state].bytes -= size_of(block);
}

static void move_to(hudic_block_cache *cache, hudic_cached_block *block, hudic_cached_state state) {
    leave_state(cache, block);
    enter_state(cache, block, state);
}

static size_t index_after(const hudic_cached_file *file, uint64_t offset) {
    size_t low = 0, high = file->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (file->blocks[middle]->end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

hudic_cached_block *hudic_cache_find(const hudic_cached_file *file, uint64_t offset) {
    size_t index = index_after(file, offset);
    return index < file->count ? file->blocks[index] : NULL;
}

static void release_file(hudic_cached_file *file) {
    if (--file->references) return;
    hudic_file_close(file->source);
    hudic_free(file->blocks);
    hudic_free(file->unread.items);
    hudic_free(file);
}

static void free_if_unused(hudic_block_cache *cache, hudic_cached_block *block) {
    if (!block->is_dropped || block->users) return;
    cache->held -= hudic_capacity(block->data);
    hudic_free(block->data);
    release_file(block->file);
    hudic_free(block);
}

static void drop(hudic_block_cache *cache, hudic_cached_block *block) {
    hudic_cached_file *file = block->file;
    size_t index = index_after(file, block->start);
    HUDIC_DCHECK(!block->is_dropped && index < file->count && file->blocks[index] == block);
    file->count--;
    memmove(&file->blocks[index], &file->blocks[index + 1],
            (file->count - index) * sizeof *file->blocks);
    leave_state(cache, block);
    block->is_dropped = true;
    free_if_unused(cache, block);
}

static hudic_cached_file **slot_of(hudic_block_cache *cache, const hudic_file *source) {
    size_t hash = 0;
    for (const char *at = source->full_path; *at; at++)
        hash = hash * 31 + (uint8_t)*at;
    hudic_cached_file **slot = &cache->buckets[hash % HUDIC_CACHE_BUCKETS];
    while (*slot && ((*slot)->source->size != source->size ||
                     strcmp((*slot)->source->full_path, source->full_path)))
        slot = &(*slot)->next;
    return slot;
}

hudic_cached_file *hudic_cache_open(hudic_block_cache *cache, hudic_file *source) {
    hudic_cached_file **slot = slot_of(cache, source);
    if (!*slot && (*slot = hudic_calloc(cache->ctx, 1, sizeof **slot)))
        (*slot)->source = source;
    else
        hudic_file_close(source);
    if (*slot) {
        (*slot)->openers++;
        (*slot)->references++;
    }
    return *slot;
}

void hudic_cache_close(hudic_block_cache *cache, hudic_cached_file *file) {
    if (--file->openers == 0) {
        *slot_of(cache, file->source) = file->next;
        for (hudic_file *layer = file->source; layer; layer = layer->inner)
            layer->is_abandoned = true;
        hudic_cache_forget(cache, file, (hudic_range){0, UINT64_MAX});
    }
    release_file(file);
}

static uint64_t end_of(hudic_range range) {
    return range.offset + HUDIC_MIN(range.size, UINT64_MAX - range.offset);
}

static bool is_wanted(const hudic_cached_block *block) {
    return block->keep || hudic_range_set_meets(&block->file->unread, block->start, block->end);
}

void hudic_cache_forget(hudic_block_cache *cache, hudic_cached_file *file, hudic_range range) {
    uint64_t end = end_of(range);
    hudic_range_set_remove(cache->ctx, &file->unread, range.offset, end);
    size_t last = HUDIC_MIN(index_after(file, end) + 1, file->count);
    for (size_t i = last; i > 0 && file->blocks[i - 1]->end > range.offset; i--) {
        hudic_cached_block *block = file->blocks[i - 1];
        bool is_inside = block->start >= range.offset && block->end <= end;
        if (is_inside || (block->start < end && !is_wanted(block))) drop(cache, block);
    }
}

static bool queue_block(hudic_block_cache *cache, hudic_cached_file *file, size_t index,
                        hudic_cached_block wanted) {
    HUDIC_DCHECK(wanted.start < wanted.end);
    HUDIC_DCHECK(index == 0 || file->blocks[index - 1]->end <= wanted.start);
    HUDIC_DCHECK(index == file->count || wanted.end <= file->blocks[index]->start);
    if (!HUDIC_RESERVE(cache->ctx, file->blocks, file->count + 1)) return false;
    hudic_cached_block *block = hudic_alloc(cache->ctx, 1, sizeof *block);
    if (!block) return false;
    *block = wanted;
    memmove(&file->blocks[index + 1], &file->blocks[index],
            (file->count - index) * sizeof *file->blocks);
    file->blocks[index] = block;
    file->count++;
    file->references++;
    enter_state(cache, block, wanted.state);
    return true;
}

static void want_again(hudic_block_cache *cache, hudic_cached_block *block,
                       hudic_read_intent intent) {
    block->keep |= intent == HUDIC_READ_AGAIN;
    if (block->state == HUDIC_CACHED_DEFERRED && intent != HUDIC_READ_LATER)
        move_to(cache, block, HUDIC_CACHED_QUEUED);
    if (block->state == HUDIC_CACHED_CONSUMED && is_wanted(block))
        move_to(cache, block, HUDIC_CACHED_READY);
}

/* Queues the parts of a coalesced read that no block covers yet. */
static bool queue_span(hudic_block_cache *cache, hudic_cached_file *file,
                       const hudic_coalesced_read *span, hudic_read_intent intent) {
    for (uint64_t at = span->start; at < span->end;) {
        size_t index = index_after(file, at);
        hudic_cached_block *next = index < file->count ? file->blocks[index] : NULL;
        bool is_covered = next && next->start <= at;
        uint64_t end = HUDIC_MIN(span->end, !next        ? UINT64_MAX
                                            : is_covered ? next->end
                                                         : next->start);
        hudic_cached_block wanted = {.file = file,
                                     .start = at,
                                     .end = end,
                                     .state = intent == HUDIC_READ_LATER ? HUDIC_CACHED_DEFERRED
                                                                         : HUDIC_CACHED_QUEUED,
                                     .keep = intent == HUDIC_READ_AGAIN};
        if (is_covered)
            want_again(cache, next, intent);
        else if (is_wanted(&wanted) && !queue_block(cache, file, index, wanted))
            return false;
        at = end;
    }
    return true;
}

static int compare_due(const void *a, const void *b) {
    const hudic_coalesced_read *left = a, *right = b;
    if (left->due != right->due) return left->due < right->due ? -1 : 1;
    return (left->start > right->start) - (left->start < right->start);
}

void hudic_cache_hint(hudic_block_cache *cache, hudic_cached_file *file, const hudic_range *ranges,
                      size_t count, hudic_read_intent intent) {
    /* Small enough that every range can have a block in use, with room left to fetch ahead. */
    size_t share = cache->budget / HUDIC_MAX(32, 4 * count);
    size_t block_size = HUDIC_MAX(MIN_BLOCK_SIZE, HUDIC_MIN(share, MAX_BLOCK_SIZE));
    for (size_t i = 0; intent != HUDIC_READ_AGAIN && i < count; i++)
        hudic_range_set_add(cache->ctx, &file->unread, ranges[i].offset, end_of(ranges[i]));
    hudic_coalesced_read *spans;
    size_t span_count;
    bool ok = hudic_coalesce_ranges(cache->ctx, ranges, count, file->source->size, block_size,
                                    &spans, &span_count);
    if (ok && span_count) qsort(spans, span_count, sizeof *spans, compare_due);
    for (size_t i = 0; ok && i < span_count; i++)
        ok = queue_span(cache, file, &spans[i], intent);
    hudic_free(spans);
}

static size_t max_ahead(const hudic_block_cache *cache) {
    return cache->budget / 4 * 3;
}

size_t hudic_cache_set_target(hudic_block_cache *cache, size_t bytes) {
    return cache->target = HUDIC_MIN(bytes, max_ahead(cache));
}

hudic_cached_block *hudic_cache_next_ahead(const hudic_block_cache *cache) {
    hudic_cached_block *block = cache->states[HUDIC_CACHED_QUEUED].oldest;
    size_t room = block ? max_ahead(cache) : cache->target;
    if (!block) block = cache->states[HUDIC_CACHED_DEFERRED].oldest;
    if (!block || cache->states[HUDIC_CACHED_FETCHING].bytes >= MAX_BYTES_IN_FLIGHT) return NULL;
    return cache->held + size_of(block) <= room ? block : NULL;
}

static bool make_room(hudic_block_cache *cache, size_t size) {
    while (cache->held + size > cache->budget) {
        hudic_cached_block *victim = cache->states[HUDIC_CACHED_CONSUMED].oldest;
        if (!victim) victim = cache->states[HUDIC_CACHED_READY].oldest;
        if (!victim) return false;
        drop(cache, victim);
    }
    return true;
}

bool hudic_cache_begin_fetch(hudic_block_cache *cache, hudic_cached_block *block) {
    HUDIC_DCHECK(block->state <= HUDIC_CACHED_QUEUED && !block->data && !block->users);
    if (make_room(cache, size_of(block))) block->data = hudic_alloc(cache->ctx, size_of(block), 1);
    if (!block->data) {
        drop(cache, block);
        return false;
    }
    HUDIC_DCHECK(cache->held + size_of(block) <= cache->budget);
    cache->held += hudic_capacity(block->data);
    block->users++;
    move_to(cache, block, HUDIC_CACHED_FETCHING);
    return true;
}

void hudic_cache_end_fetch(hudic_block_cache *cache, hudic_cached_block *block, bool succeeded) {
    HUDIC_DCHECK(block->state == HUDIC_CACHED_FETCHING && block->users == 1);
    block->users--;
    if (block->is_dropped)
        free_if_unused(cache, block);
    else if (succeeded)
        move_to(cache, block, HUDIC_CACHED_READY);
    else
        drop(cache, block);
}

void hudic_cache_end_read(hudic_block_cache *cache, hudic_cached_block *block, hudic_range range) {
    HUDIC_DCHECK(block->state >= HUDIC_CACHED_READY && block->users > 0);
    hudic_range_set_remove(cache->ctx, &block->file->unread, range.offset, end_of(range));
    block->users--;
    if (block->is_dropped) {
        free_if_unused(cache, block);
        return;
    }
    move_to(cache, block, is_wanted(block) ? HUDIC_CACHED_READY : HUDIC_CACHED_CONSUMED);
    hudic_cached_block *consumed;
    while ((consumed = cache->states[HUDIC_CACHED_CONSUMED].oldest) &&
           cache->states[HUDIC_CACHED_CONSUMED].bytes >
               HUDIC_MIN(cache->budget / 16, MAX_CONSUMED_BYTES))
        drop(cache, consumed);
}
