#include "base/memory.h"

#include <stdatomic.h>
#include <string.h>

#include "base/pool.h"

#define MOST_IDLE_BYTES ((size_t)24 << 20)
#define LARGEST_ALLOCATION (SIZE_MAX >> 2)

struct hudic_context {
    hudic_context *parent, *root;
    atomic_size_t references; /* its owner, its children and its allocations */
    size_t limit;
    atomic_size_t used, peak;

    /* Only the root's are used. */
    atomic_bool cancelled;
    atomic_size_t refused_need; /* of the last failure; 0 if it was the allocator's */
    _Atomic uint64_t counters[HUDIC_COUNTERS];
    hudic_pool pool;
};

typedef struct {
    _Alignas(16) hudic_context *ctx;
    size_t size; /* this header included */
    atomic_size_t references;
    atomic_bool counted;
} header;

static header *header_of(const void *memory) {
    return (header *)memory - 1;
}

static hudic_context *new_context(const hudic_allocator *allocator, size_t limit) {
    hudic_pool source = {.allocator = allocator ? *allocator : (hudic_allocator){0}};
    hudic_context *ctx = hudic_pool_take(&source, sizeof *ctx, 0);
    if (!ctx) return NULL;
    *ctx = (hudic_context){.root = ctx, .references = 1, .limit = limit ? limit : SIZE_MAX};
    ctx->pool.allocator = source.allocator;
    ctx->pool.most_idle_bytes = HUDIC_MIN(MOST_IDLE_BYTES, ctx->limit / 8);
    pthread_mutex_init(&ctx->pool.lock, NULL);
    return ctx;
}

hudic_context *hudic_context_create(const hudic_allocator *allocator, size_t limit) {
    return new_context(allocator, limit);
}

hudic_context *hudic_context_create_child(hudic_context *parent, size_t limit) {
    hudic_context *ctx = new_context(&parent->pool.allocator, limit);
    if (!ctx) {
        parent->root->refused_need = 0;
        return NULL;
    }
    ctx->parent = parent;
    ctx->root = parent->root;
    atomic_fetch_add_explicit(&parent->references, 1, memory_order_relaxed);
    return ctx;
}

static void drop_reference(hudic_context *ctx) {
    while (ctx && atomic_fetch_sub_explicit(&ctx->references, 1, memory_order_acq_rel) == 1) {
        hudic_context *parent = ctx->parent;
        hudic_pool source = {.allocator = ctx->pool.allocator};
        pthread_mutex_destroy(&ctx->pool.lock);
        hudic_pool_give(&source, ctx, sizeof *ctx);
        ctx = parent;
    }
}

void hudic_context_release(hudic_context *ctx) {
    if (!ctx) return;
    hudic_pool_drain(&ctx->pool);
    drop_reference(ctx);
}

size_t hudic_context_limit(const hudic_context *ctx) {
    size_t limit = SIZE_MAX;
    for (; ctx; ctx = ctx->parent)
        limit = HUDIC_MIN(limit, ctx->limit);
    return limit;
}

size_t hudic_context_used(const hudic_context *ctx) {
    return ctx->used;
}

size_t hudic_context_peak(const hudic_context *ctx) {
    return ctx->peak;
}

void hudic_context_cancel(hudic_context *ctx) {
    ctx->root->cancelled = true;
}

hudic_status hudic_check_cancelled(const hudic_context *ctx, hudic_error *err) {
    if (!ctx || !atomic_load_explicit(&ctx->root->cancelled, memory_order_relaxed)) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_CANCELLED, "the scan was cancelled");
}

void hudic_count(hudic_context *ctx, hudic_counter counter, uint64_t amount) {
    if (ctx) atomic_fetch_add_explicit(&ctx->root->counters[counter], amount, memory_order_relaxed);
}

uint64_t hudic_counted(const hudic_context *ctx, hudic_counter counter) {
    return ctx ? ctx->root->counters[counter] : 0;
}

static void refund(hudic_context *ctx, const hudic_context *end, size_t size) {
    for (; ctx != end; ctx = ctx->parent)
        atomic_fetch_sub_explicit(&ctx->used, size, memory_order_relaxed);
}

static bool charge(hudic_context *ctx, size_t size) {
    for (hudic_context *level = ctx; level; level = level->parent) {
        size_t used = atomic_fetch_add_explicit(&level->used, size, memory_order_relaxed) + size;
        if (used > level->limit) {
            /* A child's limit is a share of the root's, and would grow with it. */
            double scale = (double)ctx->root->limit / (double)level->limit;
            ctx->root->refused_need = (size_t)HUDIC_MIN((double)used * scale, 0x1p62);
            refund(ctx, level->parent, size);
            return false;
        }
        size_t peak = atomic_load_explicit(&level->peak, memory_order_relaxed);
        while (used > peak && !atomic_compare_exchange_weak(&level->peak, &peak, used)) {
        }
    }
    return true;
}

static header *take_counted(hudic_context *ctx, size_t size) {
    if (!charge(ctx, size)) return NULL;
    hudic_context *root = ctx->root;
    size_t used = root->used;
    header *block = hudic_pool_take(&root->pool, size, root->limit - HUDIC_MIN(used, root->limit));
    if (block) {
        atomic_fetch_add_explicit(&ctx->references, 1, memory_order_relaxed);
    } else {
        root->refused_need = 0;
        refund(ctx, NULL, size);
    }
    return block;
}

void *hudic_alloc(hudic_context *ctx, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > LARGEST_ALLOCATION) {
        if (ctx) ctx->root->refused_need = 0;
        return NULL;
    }
    total = hudic_pool_round(total + sizeof(header));
    header *block = ctx ? take_counted(ctx, total) : hudic_pool_take(NULL, total, 0);
    if (!block) return NULL;
    *block = (header){.ctx = ctx, .size = total, .references = 1, .counted = true};
    return block + 1;
}

void *hudic_calloc(hudic_context *ctx, size_t count, size_t size) {
    void *memory = hudic_alloc(ctx, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

char *hudic_strdup(hudic_context *ctx, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = hudic_alloc(ctx, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

void *hudic_retain(void *memory) {
    if (memory) atomic_fetch_add_explicit(&header_of(memory)->references, 1, memory_order_relaxed);
    return memory;
}

size_t hudic_capacity(const void *memory) {
    return memory ? header_of(memory)->size - sizeof(header) : 0;
}

void hudic_uncount(void *memory) {
    if (!memory) return;
    header *block = header_of(memory);
    if (atomic_exchange(&block->counted, false)) refund(block->ctx, NULL, block->size);
}

void hudic_free(void *memory) {
    if (!memory) return;
    header *block = header_of(memory);
    if (atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel) != 1) return;
    hudic_context *ctx = block->ctx;
    if (atomic_load_explicit(&block->counted, memory_order_relaxed)) refund(ctx, NULL, block->size);
    hudic_pool_give(ctx ? &ctx->root->pool : NULL, block, block->size);
    drop_reference(ctx);
}

bool hudic_grow(hudic_context *ctx, void *pointer, size_t count, size_t size) {
    void *old;
    memcpy(&old, pointer, sizeof old);
    size_t had = hudic_capacity(old), needed;
    if (__builtin_mul_overflow(count, size, &needed)) needed = SIZE_MAX;
    if (old && needed <= had) return true;
    void *grown = hudic_alloc(ctx, HUDIC_MAX(needed, had + had / 2), 1);
    if (!grown) return false;
    if (had) memcpy(grown, old, had);
    hudic_free(old);
    memcpy(pointer, &grown, sizeof grown);
    return true;
}

bool hudic_explain_no_memory(const hudic_context *ctx, hudic_error *err) {
    size_t need = ctx ? ctx->root->refused_need : 0;
    if (!need) {
        hudic_error_set(err, HUDIC_NO_MEMORY, "out of memory");
        return false;
    }
    hudic_error_set(err, HUDIC_MEMORY_LIMIT,
                    "this needs at least %zu bytes of memory, and the limit is %zu; raise "
                    "--memory-limit (hoodie.read.scan.max.memory.size) or read fewer columns",
                    need, ctx->root->limit);
    return true;
}
