#include "base/shard.h"

#include <stdlib.h>

/* There are four classes for each doubling above this. */
#define SMALLEST 128

struct hudic_spare_block {
    struct hudic_spare_block *next;
};

unsigned hudic_shard_index(void) {
    static atomic_uint threads_seen;
    static _Thread_local unsigned index_from_one;
    if (!index_from_one) index_from_one = threads_seen++ % HUDIC_SHARDS + 1;
    return index_from_one - 1;
}

static unsigned step_log2(size_t size) {
    return 61 - (unsigned)__builtin_clzll(size - 1);
}

size_t hudic_shard_round(size_t size) {
    size = HUDIC_MAX(size, SMALLEST + 1);
    return (((size - 1) >> step_log2(size)) + 1) << step_log2(size);
}

static size_t class_of(size_t size) {
    return (size_t)(step_log2(size) - step_log2(SMALLEST + 1)) * 4 +
           ((size - 1) >> step_log2(size)) - 4;
}

void *hudic_shard_take(hudic_shard *shard, size_t size) {
    pthread_mutex_lock(&shard->lock);
    struct hudic_spare_block **list = &shard->spares[class_of(size)], *block = *list;
    if (block) {
        *list = block->next;
        shard->spare_room += size;
    }
    pthread_mutex_unlock(&shard->lock);
    return block ? block : malloc(size);
}

void hudic_shard_give(hudic_shard *shard, void *block, size_t size) {
    pthread_mutex_lock(&shard->lock);
    if (size <= shard->spare_room) {
        struct hudic_spare_block **list = &shard->spares[class_of(size)], *spare = block;
        spare->next = *list;
        *list = spare;
        shard->spare_room -= size;
        block = NULL;
    }
    pthread_mutex_unlock(&shard->lock);
    free(block);
}

void hudic_shard_drain(hudic_shard *shard) {
    pthread_mutex_lock(&shard->lock);
    shard->spare_room = 0;
    for (size_t i = 0; i < HUDIC_SHARD_CLASSES; i++) {
        while (shard->spares[i]) {
            struct hudic_spare_block *next = shard->spares[i]->next;
            free(shard->spares[i]);
            shard->spares[i] = next;
        }
    }
    pthread_mutex_unlock(&shard->lock);
}
