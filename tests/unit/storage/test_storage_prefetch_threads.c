/* The host's storage, and fetching ahead from it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/options.h"
#include "base/thread_pool.h"
#include "storage/prefetch/coalesce.h"

#define KB UINT64_C(1024)
#define MB (1024 * KB)
#define FILE_SIZE (8 * MB)

/* Every file has FILE_SIZE bytes, which follow from their offsets. */
static struct {
    atomic_size_t reads, bytes, releases;
    size_t reads_to_gather; /* no read returns before so many have begun */
    hudic_status failure;
    const char *odd_name;
    char last_listed[64];
} host;

static hudic_context *ctx;
static hudic_store *store, *view;
static hudic_error err;

static uint8_t byte_at(uint64_t offset) {
    return (uint8_t)(offset ^ offset >> 8 ^ offset >> 16);
}

static hudic_status host_list(void *data, const char *path, hudic_listing *listing,
                              hudic_error *failure) {
    (void)data;
    strncpy(host.last_listed, path, sizeof host.last_listed - 1);
    if (host.odd_name) hudic_listing_add_folder(listing, host.odd_name, NULL);
    HUDIC_TRY(hudic_listing_add_file(listing, "b", 7, failure));
    HUDIC_TRY(hudic_listing_add_file(listing, "a", 0, failure));
    return hudic_listing_add_folder(listing, "a", failure);
}

static hudic_status host_size(void *data, const char *path, uint64_t *size, hudic_error *failure) {
    (void)data, (void)path, (void)failure;
    *size = FILE_SIZE;
    return host.failure;
}

static hudic_status host_read(void *data, const char *path, uint64_t offset, size_t size,
                              void *into, hudic_error *failure) {
    (void)data, (void)path;
    host.reads++;
    host.bytes += size;
    for (int waits = 0; host.reads < host.reads_to_gather; waits++) {
        if (waits == 20000) return HUDIC_IO;
        usleep(1000);
    }
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)into)[i] = byte_at(offset + i);
    if (host.failure) memcpy(failure->message, "no\nentry", 9);
    return host.failure;
}

static void host_release(void *data) {
    (void)data;
    host.releases++;
}

static const hudic_storage storage = {.struct_size = sizeof storage,
                                      .concurrency = 8,
                                      .list = host_list,
                                      .file_size = host_size,
                                      .read = host_read,
                                      .release = host_release};

static void start(size_t limit, bool use_threads) {
    memset(&host, 0, sizeof host);
    ctx = hudic_context_create(NULL, limit);
    hudic_options *options, *copy;
    assert_int_equal(hudic_options_create(&options, &err), HUDIC_OK);
    assert_int_equal(hudic_options_set_storage(options, &storage, &err), HUDIC_OK);
    assert_int_equal(hudic_options_combine(ctx, options, NULL, &copy, &err), HUDIC_OK);
    hudic_options_release(options);
    assert_int_equal(hudic_store_open(ctx, "hdfs://node/t//", copy, &store, &err), HUDIC_OK);
    hudic_options_release(copy);
    assert_int_equal(hudic_store_open_prefetching(ctx, store, use_threads, &view, &err), HUDIC_OK);
}

static void finish(void) {
    hudic_store_release(store);
    assert_int_equal(host.releases, 0);
    hudic_store_release(view);
    assert_int_equal(host.releases, 1);
    assert_int_equal(hudic_context_used(ctx), 0);
    hudic_context_release(ctx);
}

static hudic_file *open_file(const char *path) {
    hudic_file *file;
    assert_int_equal(hudic_file_open(ctx, view, path, FILE_SIZE, &file, &err), HUDIC_OK);
    return file;
}

static hudic_status read_and_check(hudic_file *file, uint64_t offset, size_t size) {
    uint8_t *bytes = malloc(size + 1);
    hudic_status status = hudic_file_read(file, offset, size, bytes, NULL);
    for (size_t i = 0; status == HUDIC_OK && i < size; i++)
        if (bytes[i] != byte_at(offset + i)) status = HUDIC_CORRUPT;
    free(bytes);
    return status;
}

static void read_through(hudic_file *file, size_t window) {
    for (uint64_t offset = 0; offset < FILE_SIZE; offset += window)
        assert_int_equal(read_and_check(file, offset, window), HUDIC_OK);
}

static const hudic_range whole = {0, UINT64_MAX};

static void test_incomplete_storage_is_refused(void **state) {
    (void)state;
    hudic_options *options;
    assert_int_equal(hudic_options_create(&options, &err), HUDIC_OK);
    hudic_storage incomplete = storage;
    incomplete.read = NULL;
    host.releases = 0;
    assert_int_equal(hudic_options_set_storage(options, &incomplete, &err), HUDIC_INVALID);
    hudic_options_release(options);
    assert_int_equal(host.releases, 0);
}

static void test_a_location_loses_its_secrets(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"az://c/t?sv=1&sig=hush", "az://c/t"},
        {"abfss://c@a.example/t/?sig=hu/sh&sv=1", "abfss://c@a.example/t"},
        {"sftp://me:hu@sh@node:22/t", "sftp://me@node:22/t"},
        {"hdfs://node:8020/a:b@c?d=e", "hdfs://node:8020/a:b@c?d=e"},
        {"/t?sig=name", "/t?sig=name"},
    };
    hudic_options *options;
    assert_int_equal(hudic_options_create(&options, &err), HUDIC_OK);
    assert_int_equal(hudic_options_set_storage(options, &storage, &err), HUDIC_OK);
    for (size_t i = 0; i < HUDIC_COUNT_OF(rows); i++) {
        assert_int_equal(hudic_store_open(NULL, rows[i][0], options, &store, &err), HUDIC_OK);
        assert_string_equal(hudic_store_location(store), rows[i][1]);
        hudic_store_release(store);
    }
    hudic_options_release(options);
}

static void test_listing_of_the_host(void **state) {
    (void)state;
    start(0, true);
    hudic_arena arena = {.ctx = ctx};
    hudic_entry *entries;
    size_t count;
    assert_int_equal(hudic_store_list(view, "p=1", &arena, &entries, &count, &err), HUDIC_OK);
    assert_string_equal(host.last_listed, "hdfs://node/t/p=1");
    assert_int_equal(count, 2);
    assert_true(entries[0].is_folder);
    assert_int_equal(entries[1].size, 7);
    static const char *const odd_names[] = {"", "..", "a/b"};
    for (size_t i = 0; i < HUDIC_COUNT_OF(odd_names); i++) {
        host.odd_name = odd_names[i];
        assert_int_equal(hudic_store_list(view, "", &arena, &entries, &count, &err), HUDIC_IO);
    }
    hudic_arena_release(&arena);
    finish();
}

static void test_failures_reach_the_reader(void **state) {
    (void)state;
    start(0, true);
    host.failure = HUDIC_DENIED;
    hudic_file *file;
    assert_int_equal(hudic_file_open(ctx, view, "f", HUDIC_SIZE_UNKNOWN, &file, &err),
                     HUDIC_DENIED);
    assert_string_equal(err.message, "hdfs://node/t/f: the host's storage failed");
    file = open_file("f");
    hudic_file_prefetch(file, &(hudic_range){0, KB}, 1, HUDIC_READ_ONCE);
    char byte;
    assert_int_equal(hudic_file_read(file, 0, 1, &byte, &err), HUDIC_DENIED);
    assert_non_null(strstr(err.message, "entry"));
    assert_null(strchr(err.message, '\n'));
    hudic_file_close(file);
    finish();
}

static void test_spans(void **state) {
    (void)state;
    static const struct {
        const char *name;
        hudic_range ranges[3];
        uint64_t bounds[7]; /* the start and end of each span */
    } rows[] = {
        {"touching", {{10, 10}, {20, 10}}, {10, 30}},
        {"unordered and overlapping", {{25, 10}, {10, 20}, {12, 2}}, {10, 35}},
        {"a small gap", {{10, 40}, {55, 40}}, {10, 95}},
        {"a wide gap", {{10, 40}, {70, 40}}, {10, 50, 70, 110}},
        {"gaps add up", {{1, 24}, {31, 24}, {61, 24}}, {1, 55, 61, 85}},
        {"large", {{10, 250}}, {10, 110, 110, 210, 210, 260}},
        {"past the end", {{990, UINT64_MAX}, {UINT64_MAX, 5}}, {990, 1000}},
    };
    for (size_t i = 0; i < HUDIC_COUNT_OF(rows); i++) {
        hudic_coalesced_read *spans;
        size_t count;
        assert_true(hudic_coalesce_ranges(NULL, rows[i].ranges, 3, 1000, 100, &spans, &count));
        uint64_t bounds[7] = {0};
        for (size_t j = 0; j < HUDIC_MIN(count, 3); j++) {
            bounds[2 * j] = spans[j].start;
            bounds[2 * j + 1] = spans[j].end;
        }
        if (count > 3 || memcmp(bounds, rows[i].bounds, sizeof bounds))
            fail_msg("%s", rows[i].name);
        hudic_free(spans);
    }
}

static void test_two_passes_fetch_once(void **state) {
    (void)state;
    for (int use_threads = 0; use_threads < 2; use_threads++) {
        start(0, use_threads);
        hudic_file *early = open_file("log"), *file = open_file("log");
        hudic_file_prefetch(early, &whole, 1, HUDIC_READ_AGAIN);
        for (int pass = 0; pass < 2; pass++) {
            hudic_file_prefetch(file, &whole, 1, HUDIC_READ_AGAIN);
            read_through(file, 256 * KB);
        }
        assert_int_equal(host.reads, 3); /* in blocks of 3 MB */
        assert_int_equal(hudic_counted(ctx, HUDIC_COUNTER_BYTES_READ), FILE_SIZE);
        hudic_file_forget(file, whole);
        assert_true(hudic_context_used(ctx) < 64 * KB);
        hudic_file_close(early);
        hudic_file_close(file);
        finish();
    }
}

static void test_requests_are_in_flight_together(void **state) {
    (void)state;
    start(0, true);
    host.reads_to_gather = 8;
    hudic_range ranges[8];
    for (size_t i = 0; i < 8; i++)
        ranges[i] = (hudic_range){i * MB, KB};
    hudic_file *file = open_file("f");
    hudic_file_prefetch(file, ranges, 8, HUDIC_READ_ONCE);
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(read_and_check(file, i * MB, KB), HUDIC_OK);
    assert_int_equal(host.bytes, 8 * KB);
    hudic_file_close(file);
    finish();
}

static void test_later_bytes_wait_for_room_in_the_target(void **state) {
    (void)state;
    start(0, true);
    assert_int_equal(hudic_store_set_prefetch_target(view, 4 * MB), 4 * MB);
    hudic_file *file = open_file("f"), *urgent = open_file("g");
    host.reads_to_gather = 2; /* the first block, which fits, and the urgent one */
    hudic_file_prefetch(file, &whole, 1, HUDIC_READ_LATER);
    hudic_file_prefetch(urgent, &(hudic_range){0, KB}, 1, HUDIC_READ_ONCE);
    assert_int_equal(read_and_check(urgent, 0, KB), HUDIC_OK);
    assert_int_equal(read_and_check(file, 0, KB), HUDIC_OK);
    assert_int_equal(host.bytes, 3 * MB + KB);
    read_through(file, 256 * KB);
    assert_int_equal(host.bytes, FILE_SIZE + KB);
    assert_true(hudic_context_peak(ctx) < 5 * MB);
    hudic_file_close(urgent);
    hudic_file_close(file);
    finish();
}

static void test_columns_stream_through_a_small_budget(void **state) {
    (void)state;
    start(4 * MB, true);
    assert_int_equal(hudic_store_prefetch_budget(view), MB);
    hudic_range columns[4];
    for (size_t i = 0; i < 4; i++)
        columns[i] = (hudic_range){i * 2 * MB, 2 * MB};
    hudic_file *file = open_file("f");
    hudic_file_prefetch(file, columns, 4, HUDIC_READ_ONCE);
    for (uint64_t page = 0; page < 2 * MB; page += 4 * KB)
        for (size_t i = 0; i < 4; i++)
            assert_int_equal(read_and_check(file, columns[i].offset + page, 4 * KB), HUDIC_OK);
    assert_int_equal(host.bytes, FILE_SIZE);
    assert_int_equal(host.reads, FILE_SIZE / (32 * KB));
    assert_true(hudic_context_peak(ctx) < MB + 128 * KB);
    hudic_file_close(file);
    finish();
}

static void test_kept_bytes_give_way(void **state) {
    (void)state;
    start(4 * MB, true);
    hudic_file *file = open_file("log");
    for (int pass = 0; pass < 2; pass++) {
        hudic_file_prefetch(file, &whole, 1, HUDIC_READ_AGAIN);
        read_through(file, 4 * KB);
    }
    assert_true(host.bytes <= 2 * FILE_SIZE + MB);
    assert_true(host.reads < FILE_SIZE / (4 * KB) / 2);
    assert_true(hudic_context_peak(ctx) < MB + 128 * KB);
    hudic_file_close(file);
    finish();
}

static hudic_status act_at_random(void *state, size_t index, size_t thread, hudic_error *failure) {
    (void)state, (void)thread;
    unsigned seed = (unsigned)index;
    hudic_file *file;
    HUDIC_TRY(hudic_file_open(ctx, view, index % 2 ? "a" : "b", FILE_SIZE, &file, failure));
    hudic_status status = HUDIC_OK;
    for (int step = 0; step < 40 && status == HUDIC_OK; step++) {
        hudic_range ranges[2];
        for (size_t i = 0; i < 2; i++)
            ranges[i] = (hudic_range){rand_r(&seed) % (512 * KB), rand_r(&seed) % (64 * KB)};
        int action = rand_r(&seed) % 8;
        if (action < 2)
            hudic_file_prefetch(file, ranges, 2, action ? HUDIC_READ_ONCE : HUDIC_READ_AGAIN);
        else if (action == 2)
            hudic_file_prefetch(file, ranges, 2, HUDIC_READ_LATER);
        else if (action == 3)
            hudic_file_forget(file, ranges[0]);
        else
            status = read_and_check(file, ranges[0].offset, ranges[0].size);
    }
    hudic_file_close(file);
    return status;
}

static void test_hints_never_change_the_bytes(void **state) {
    (void)state;
    start(MB, true);
    hudic_store_set_prefetch_target(view, 128 * KB);
    assert_int_equal(hudic_parallel_for(ctx, 4, 40, act_at_random, NULL, &err), HUDIC_OK);
    finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_incomplete_storage_is_refused),
        cmocka_unit_test(test_a_location_loses_its_secrets),
        cmocka_unit_test(test_listing_of_the_host),
        cmocka_unit_test(test_failures_reach_the_reader),
        cmocka_unit_test(test_spans),
        cmocka_unit_test(test_two_passes_fetch_once),
        cmocka_unit_test(test_requests_are_in_flight_together),
        cmocka_unit_test(test_later_bytes_wait_for_room_in_the_target),
        cmocka_unit_test(test_columns_stream_through_a_small_budget),
        cmocka_unit_test(test_kept_bytes_give_way),
        cmocka_unit_test(test_hints_never_change_the_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
