#include "column/key_filter.h"

#include "column/key_table.h"

#define GROUP 32
#define KEYS_PER_WORD 4
#define MAX_WORDS ((size_t)1 << 25)

hudic_status hudic_key_filter_init(hudic_context *ctx, size_t size, uint64_t max_keys,
                                   hudic_key_filter *out, hudic_error *err) {
    size_t count =
        HUDIC_MIN(HUDIC_MIN(size / sizeof *out->words, MAX_WORDS), max_keys / KEYS_PER_WORD);
    *out = (hudic_key_filter){hudic_calloc(ctx, count + 1, sizeof *out->words), count + 1};
    return out->words ? HUDIC_OK : hudic_no_memory(ctx, err);
}

void hudic_key_filter_release(hudic_key_filter *filter) {
    hudic_free((void *)filter->words);
    *filter = (hudic_key_filter){0};
}

typedef struct {
    _Atomic uint64_t *word;
    uint64_t bits;
} key_bits;

/* Finds the bits of the next few keys, and prefetches them so that their cache misses overlap.
 * Three bits suit a filter that has 3 to 8 of them for each key, as one under a memory limit does.
 */
static size_t find_bits(const hudic_key_filter *filter, const hudic_column *keys, size_t first,
                        key_bits *out) {
    size_t count = HUDIC_MIN(keys->length - first, GROUP);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hudic_key_hash(hudic_column_bytes(keys, first + i)), one = 1;
        out[i].word = &filter->words[(uint64_t)(uint32_t)hash * filter->count >> 32];
        out[i].bits =
            one << (hash >> 32 & 63) | one << (hash >> 38 & 63) | one << (hash >> 44 & 63);
        __builtin_prefetch((const void *)out[i].word);
    }
    return count;
}

void hudic_key_filter_add(hudic_key_filter *filter, const hudic_column *keys,
                          const uint8_t *marks) {
    key_bits found[GROUP];
    for (size_t first = 0; first < keys->length; first += GROUP)
        for (size_t i = 0, count = find_bits(filter, keys, first, found); i < count; i++)
            if (!marks || marks[first + i])
                atomic_fetch_or_explicit(found[i].word, found[i].bits, memory_order_relaxed);
}

void hudic_key_filter_mark(const hudic_key_filter *filter, const hudic_column *keys,
                           uint8_t *marks) {
    key_bits found[GROUP];
    for (size_t first = 0; first < keys->length; first += GROUP)
        for (size_t i = 0, count = find_bits(filter, keys, first, found); i < count; i++)
            marks[first + i] =
                !(found[i].bits & ~atomic_load_explicit(found[i].word, memory_order_relaxed));
}

double hudic_key_filter_false_positive_rate(const hudic_key_filter *filter, uint64_t keys) {
    double filled = HUDIC_MIN(3.0 * (double)keys / (64.0 * (double)filter->count), 1.0);
    return filled * filled * filled;
}
