#include "column/key_table.h"

#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "platform/cpu.h"
#include "platform/system.h"
#include "platform/thread.h"

/* Each step is done for a group of keys, and prefetches for the next, so cache misses overlap. */
#define GROUP 256
#define PREFETCH_DISTANCE 24
#define USUAL_KEY_SIZE 36
#define MIN_BUCKETS 8
#define MAX_KEYS (UINT32_MAX >> 2)

#define BUCKET_KEYS 8
#define MAX_MEAN_BUCKET_KEYS 5

/* One cache line, whose hashes are compared at once. It fills from the front, and a key that finds
 * it full goes to the next. The low bits of a hash choose the bucket, so growing hashes nothing
 * again. */
typedef struct {
    uint32_t hashes[BUCKET_KEYS]; /* 0: the place is free */
    uint32_t numbers[BUCKET_KEYS];
} bucket;

/* Keys are copied into pages that never move, each after its 32-bit size. */
#define LARGEST_PAGE 250000

/* While it fits in the second-level cache, a filter with one bit for each key rejects most misses
 * before they are hashed. */
#define PREFILTER_BITS_PER_BUCKET 256
#define MAX_PREFILTERED_BUCKETS 8192

struct hudic_key_table {
    hudic_context *ctx;
    void *memory; /* of the buckets, which are aligned in it, and the prefilter */
    bucket *buckets;
    size_t mask, count;
    const uint8_t **keys;
    hudic_arena pages;
    uint8_t *free_at;
    size_t free_size, next_page_size;
    uint64_t *prefilter; /* follows the buckets; NULL: the table is too large */
};

static uint8_t secret[XXH3_SECRET_SIZE_MIN];
static hudic_once secret_once = HUDIC_ONCE_INIT;

/* A seed alone would not do: XXH3 has collisions that hold for every seed. */
static void choose_secret(void) {
    if (hudic_random_bytes(secret, sizeof secret)) return;
    uint64_t state = (uint64_t)time(NULL) ^ (uintptr_t)&state;
    for (size_t at = 0; at + sizeof state <= sizeof secret; at += sizeof state) {
        state = XXH3_64bits(&state, sizeof state);
        memcpy(secret + at, &state, sizeof state);
    }
}

static inline uint64_t hash_of(hudic_bytes key) {
    return XXH3_64bits_withSecret(key.data, key.size, secret, sizeof secret);
}

uint64_t hudic_key_hash(hudic_bytes key) {
    hudic_call_once(&secret_once, choose_secret);
    return hash_of(key);
}

/* Gives the table empty buckets, and leaves the old ones to the caller. */
static bool allocate_buckets(hudic_key_table *table, size_t count) {
    size_t filter_size = count <= MAX_PREFILTERED_BUCKETS ? PREFILTER_BITS_PER_BUCKET / 8 : 0;
    uint8_t *memory = hudic_calloc(table->ctx, count + 1, sizeof(bucket) + filter_size);
    if (!memory) return false;
    table->memory = memory;
    table->buckets = (bucket *)(memory + (0 - (uintptr_t)memory) % sizeof(bucket));
    table->mask = count - 1;
    table->prefilter = filter_size ? (void *)(table->buckets + count) : NULL;
    return true;
}

hudic_status hudic_key_table_create(hudic_context *ctx, hudic_key_table **out, hudic_error *err) {
    hudic_call_once(&secret_once, choose_secret);
    *out = NULL;
    hudic_key_table *table = hudic_alloc(ctx, 1, sizeof *table);
    if (table)
        *table = (hudic_key_table){.ctx = ctx, .pages = {.ctx = ctx}, .next_page_size = 1024};
    if (!table || !allocate_buckets(table, MIN_BUCKETS)) {
        hudic_free(table);
        return hudic_no_memory(ctx, err);
    }
    *out = table;
    return HUDIC_OK;
}

void hudic_key_table_release(hudic_key_table *table) {
    if (!table) return;
    hudic_arena_release(&table->pages);
    hudic_free(table->memory);
    hudic_free(table->keys);
    hudic_free(table);
}

size_t hudic_key_table_count(const hudic_key_table *table) {
    return table->count;
}

static hudic_bytes key_at(const hudic_column *keys, size_t width, size_t row) {
    return width ? (hudic_bytes){keys->values + row * width, width} : hudic_column_bytes(keys, row);
}

static inline size_t prefilter_bit(const hudic_key_table *table, hudic_bytes key) {
    uint64_t mixed = key.size;
    if (key.size >= 8) {
        mixed += hudic_load_le64(key.data) * 31 + hudic_load_le64(key.data + key.size - 8);
    } else {
        for (size_t i = 0; i < key.size; i++)
            mixed = mixed << 8 | key.data[i];
    }
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return mixed >> 40 & ((table->mask + 1) * PREFILTER_BITS_PER_BUCKET - 1);
}

static void add_to_prefilter(hudic_key_table *table, const uint8_t *stored) {
    size_t bit = prefilter_bit(table, (hudic_bytes){stored + 4, hudic_load_le32(stored)});
    table->prefilter[bit / 64] |= UINT64_C(1) << bit % 64;
}

static inline bucket *bucket_at(const hudic_key_table *table, size_t at) {
    return &table->buckets[at & table->mask];
}

static inline bool is_full(const bucket *b) {
    return b->hashes[BUCKET_KEYS - 1] != 0;
}

static inline bool is_key(const hudic_key_table *table, uint32_t number, hudic_bytes key) {
    const uint8_t *stored = table->keys[number];
    return hudic_load_le32(stored) == key.size && memcmp(stored + 4, key.data, key.size) == 0;
}

static inline uint32_t probe(const hudic_key_table *table, hudic_bytes key, uint32_t hash) {
    for (size_t at = hash;; at++) {
        const bucket *b = bucket_at(table, at);
        for (unsigned equal = hudic_equal_bits(b->hashes, hash); equal; equal &= equal - 1)
            if (is_key(table, b->numbers[__builtin_ctz(equal)], key))
                return b->numbers[__builtin_ctz(equal)];
        if (!is_full(b)) return HUDIC_NO_KEY;
    }
}

static inline void insert(hudic_key_table *table, uint32_t hash, uint32_t number) {
    size_t at = hash;
    while (is_full(bucket_at(table, at)))
        at++;
    bucket *b = bucket_at(table, at);
    int place = __builtin_ctz(hudic_equal_bits(b->hashes, 0));
    b->hashes[place] = hash;
    b->numbers[place] = number;
}

typedef struct {
    const hudic_column *keys;
    size_t width, count;
    size_t rows[GROUP];
    uint32_t hashes[GROUP], numbers[GROUP];
    uint16_t hits[GROUP]; /* the keys that may be in the table */
    size_t hit_count;
} group;

static void hash_group(const hudic_key_table *table, group *g) {
    hudic_column keys = *g->keys;
    for (size_t i = 0; i < g->count; i++) {
        g->hashes[i] = (uint32_t)hash_of(key_at(&keys, g->width, g->rows[i])) | 1U << 31;
        __builtin_prefetch(bucket_at(table, g->hashes[i]));
    }
}

/* Gives each key the first number in its bucket that has its hash, without a branch on hit or miss,
 * which could not be predicted. */
static void guess_numbers(const hudic_key_table *table, group *restrict g) {
    size_t hits = 0;
    for (size_t i = 0; i < g->count; i++) {
        const bucket *b = bucket_at(table, g->hashes[i]);
        unsigned equal = hudic_equal_bits(b->hashes, g->hashes[i]);
        uint32_t number = b->numbers[__builtin_ctz(equal | 1U << (BUCKET_KEYS - 1))];
        g->numbers[i] = number | (0U - !equal); /* else HUDIC_NO_KEY */
        g->hits[hits] = (uint16_t)i;
        hits += (equal != 0) | is_full(b);
    }
    g->hit_count = hits;
}

static void verify_guesses(const hudic_key_table *table, group *g) {
    const uint8_t *stored[GROUP]; /* any key stands in where there is no guess */
    for (size_t i = 0; i < g->hit_count; i++)
        stored[i] = table->keys[HUDIC_MIN(g->numbers[g->hits[i]], table->count - 1)];
    for (size_t next = 0; next < g->hit_count + PREFETCH_DISTANCE; next++) {
        if (next < g->hit_count) {
            __builtin_prefetch(stored[next]);
            __builtin_prefetch(stored[next] + USUAL_KEY_SIZE);
        }
        if (next < PREFETCH_DISTANCE) continue;
        size_t hit = g->hits[next - PREFETCH_DISTANCE];
        hudic_bytes key = key_at(g->keys, g->width, g->rows[hit]);
        if (g->numbers[hit] == HUDIC_NO_KEY || !is_key(table, g->numbers[hit], key))
            g->numbers[hit] = probe(table, key, g->hashes[hit]);
    }
}

/* Sets the numbers of the group's rows. */
static void find_group(const hudic_key_table *table, group *g) {
    hash_group(table, g);
    guess_numbers(table, g);
    if (g->hit_count) verify_guesses(table, g);
}

static bool double_buckets(hudic_key_table *table) {
    hudic_key_table old = *table;
    if (!allocate_buckets(table, 2 * (old.mask + 1))) return false;
    /* Each takes from many buckets in turn, so that no load waits for the store before it. */
    for (size_t first = 0; first <= old.mask; first += MIN_BUCKETS)
        for (size_t place = 0; place < BUCKET_KEYS; place++)
            for (const bucket *b = old.buckets + first; b < old.buckets + first + MIN_BUCKETS; b++)
                if (b->hashes[place]) insert(table, b->hashes[place], b->numbers[place]);
    hudic_free(old.memory);
    for (size_t i = 0; table->prefilter && i < table->count; i++)
        add_to_prefilter(table, table->keys[i]);
    return true;
}

static bool make_room(hudic_key_table *table, size_t extra) {
    while (table->count + extra > (table->mask + 1) * MAX_MEAN_BUCKET_KEYS)
        if (!double_buckets(table)) return false;
    return HUDIC_RESERVE(table->ctx, table->keys, table->count + extra);
}

static bool store_key(hudic_key_table *table, hudic_bytes key) {
    uint32_t size = (uint32_t)key.size;
    size_t needed = sizeof size + key.size;
    if (needed > table->free_size) {
        size_t page_size = HUDIC_MAX(needed, table->next_page_size);
        uint8_t *page = hudic_arena_alloc(&table->pages, page_size, 1);
        if (!page) return false;
        table->free_at = page;
        table->free_size = page_size;
        table->next_page_size = HUDIC_MIN(table->next_page_size * 2, LARGEST_PAGE);
    }
    memcpy(table->free_at, &size, sizeof size);
    memcpy(table->free_at + sizeof size, key.data, key.size);
    if (table->prefilter) add_to_prefilter(table, table->free_at);
    table->keys[table->count++] = table->free_at;
    table->free_at += needed;
    table->free_size -= needed;
    return true;
}

/* Adds the keys that were not found. One may repeat in the group, so each is probed again. */
static bool add_misses(hudic_key_table *table, group *g) {
    uint16_t misses[GROUP];
    size_t count = 0;
    for (size_t i = 0; i < g->count; i++) {
        misses[count] = (uint16_t)i;
        count += g->numbers[i] == HUDIC_NO_KEY;
    }
    if (count && !make_room(table, count)) return false;
    for (size_t i = 0; i < count; i++) {
        size_t miss = misses[i];
        hudic_bytes key = key_at(g->keys, g->width, g->rows[miss]);
        g->numbers[miss] = probe(table, key, g->hashes[miss]);
        if (g->numbers[miss] != HUDIC_NO_KEY) continue;
        g->numbers[miss] = (uint32_t)table->count;
        if (!store_key(table, key)) return false;
        insert(table, g->hashes[miss], g->numbers[miss]);
    }
    return true;
}

hudic_status hudic_key_table_add(hudic_key_table *table, const hudic_column *keys,
                                 uint32_t *numbers, hudic_error *err) {
    if (table->count + keys->length > MAX_KEYS)
        return HUDIC_FAIL(err, HUDIC_TOO_LARGE, "there are more than the limit of %u keys",
                          MAX_KEYS);
    group g;
    g.keys = keys;
    g.width = hudic_type_width(keys->field->type);
    for (size_t first = 0; first < keys->length; first += GROUP) {
        g.count = HUDIC_MIN(keys->length - first, GROUP);
        for (size_t i = 0; i < g.count; i++)
            g.rows[i] = first + i;
        find_group(table, &g);
        if (!add_misses(table, &g)) return hudic_no_memory(table->ctx, err);
        if (numbers) memcpy(numbers + first, g.numbers, g.count * sizeof *numbers);
    }
    return HUDIC_OK;
}

/* Lists the rows from `first` to `end` that the table may hold. */
static size_t prefilter_rows(const hudic_key_table *table, hudic_column keys, size_t width,
                             size_t first, size_t end, size_t *restrict rows) {
    size_t count = 0;
    for (size_t row = first; !table->prefilter && row < end; row++)
        rows[count++] = row;
    for (size_t row = first; table->prefilter && row < end; row++) {
        size_t bit = prefilter_bit(table, key_at(&keys, width, row));
        rows[count] = row;
        count += table->prefilter[bit / 64] >> bit % 64 & 1;
    }
    return count;
}

void hudic_key_table_find(const hudic_key_table *table, const hudic_column *keys,
                          uint32_t *numbers) {
    group g;
    g.keys = keys;
    g.width = hudic_type_width(keys->field->type);
    for (size_t first = 0; first < keys->length; first += GROUP) {
        size_t end = HUDIC_MIN(keys->length, first + GROUP);
        for (size_t row = first; row < end; row++)
            numbers[row] = HUDIC_NO_KEY;
        g.count = prefilter_rows(table, *keys, g.width, first, end, g.rows);
        if (!g.count) continue;
        find_group(table, &g);
        for (size_t i = 0; i < g.hit_count; i++)
            numbers[g.rows[g.hits[i]]] = g.numbers[g.hits[i]];
    }
}

hudic_status hudic_key_table_mark(hudic_context *ctx, const hudic_key_table *table,
                                  const hudic_column *keys, uint8_t *marks, hudic_error *err) {
    uint32_t *numbers = hudic_alloc(ctx, keys->length, sizeof *numbers);
    if (!numbers) return hudic_no_memory(ctx, err);
    hudic_key_table_find(table, keys, numbers);
    for (size_t row = 0, count = keys->length; row < count; row++)
        marks[row] = numbers[row] != HUDIC_NO_KEY;
    hudic_free(numbers);
    return HUDIC_OK;
}
