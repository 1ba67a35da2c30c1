#include "support/harness.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

#define MEMORY_LIMIT ((size_t)64 << 20)
#define SHARE_THAT_FAILS 8 /* one input in so many runs again with a failing allocation */

typedef struct {
    atomic_size_t calls, bytes;
    size_t failing_call;
} heap;

/* It has a limit of its own, since tables and plans make contexts that have none. */
static void *allocate(void *data, size_t size) {
    heap *h = data;
    if (++h->calls == h->failing_call || size > MEMORY_LIMIT || h->bytes > 2 * MEMORY_LIMIT)
        return NULL;
    h->bytes += size;
    return malloc(size);
}

static void deallocate(void *data, void *memory, size_t size) {
    ((heap *)data)->bytes -= size;
    free(memory);
}

void fuzz_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

bool fuzz_ok(fuzz_run *run, hudic_status status) {
    if (status == HUDIC_OK) return true;
    const char *message = run->err->message;
    FUZZ_REQUIRE(run->err->status == (int32_t)status);
    FUZZ_REQUIRE(*message && hudic_is_utf8((const uint8_t *)message, strlen(message)));
    for (; *message; message++)
        FUZZ_REQUIRE((uint8_t)*message >= ' ' && *message != 0x7f);
    run->err->status = HUDIC_OK;
    return false;
}

size_t fuzz_random(fuzz_run *run, size_t bound) {
    run->random = run->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (run->random >> 33) % bound;
}

hudic_status fuzz_text(fuzz_run *run, hudic_bytes bytes, const char **out) {
    *out = hudic_arena_text(&run->arena, bytes.data, bytes.size);
    return *out ? HUDIC_OK : hudic_no_memory(run->ctx, run->err);
}

hudic_bytes fuzz_cut(hudic_bytes *rest, const char *mark) {
    const uint8_t *found = memmem(rest->data, rest->size, mark, strlen(mark));
    hudic_bytes part = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    size_t used = found ? part.size + strlen(mark) : part.size;
    *rest = (hudic_bytes){rest->data + used, rest->size - used};
    return part;
}

static void prepare(fuzz_run *run, const hudic_allocator *allocator) {
    hudic_storage storage = fuzz_storage(run);
    run->arena.ctx = run->ctx = hudic_context_create(allocator, MEMORY_LIMIT);
    FUZZ_REQUIRE(run->ctx && !hudic_options_create(&run->options, NULL));
    FUZZ_REQUIRE(!hudic_options_set_allocator(run->options, allocator, NULL));
    FUZZ_REQUIRE(!hudic_options_set_storage(run->options, &storage, NULL));
    FUZZ_REQUIRE(!hudic_options_put(run->options, HUDIC_OPT_THREADS, "1", NULL));
    FUZZ_REQUIRE(!hudic_options_put(run->options, HUDIC_OPT_MEMORY_LIMIT, "64M", NULL));
    FUZZ_REQUIRE(!hudic_store_open(run->ctx, FUZZ_LOCATION, run->options, &run->store, NULL));
}

/* Fails the target's allocation number `failing`, unless that is 0. Returns how many it made. */
static size_t run_once(hudic_bytes input, size_t failing) {
    static fuzz_file files[FUZZ_MOST_FILES];
    heap h = {0};
    hudic_error err = {0};
    fuzz_run run = {.input = input, .err = &err, .files = files};
    prepare(&run, &(hudic_allocator){sizeof(hudic_allocator), &h, allocate, deallocate});
    h.calls = 0;
    h.failing_call = failing;
    fuzz_ok(&run, fuzz_target(&run));
    hudic_file_close(run.file);
    hudic_store_release(run.store);
    hudic_options_release(run.options);
    hudic_arena_release(&run.arena);
    hudic_context_release(run.ctx);
    FUZZ_REQUIRE(h.bytes == 0);
    return h.calls;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hudic_bytes input = {data, size};
    size_t calls = run_once(input, 0), hash = libdeflate_crc32(0, data, size);
    if (calls && hash % SHARE_THAT_FAILS == 0) run_once(input, 1 + hash / SHARE_THAT_FAILS % calls);
    return 0;
}
