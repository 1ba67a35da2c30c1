/* Whatever fails, a scan gives the right rows or an error, and leaks nothing. */
#include <stdio.h>

#include "base/options.h"
#include "support/scanning.h"

#define ONE_THREAD HUDIC_OPT_THREADS "=1"

static void expect_rows_or(hudic_status expected, const scanning_case *query, const char *extra,
                           scanning_faults *faults, scanning_digest right) {
    scanning_digest digest;
    hudic_error err = {0};
    hudic_status status = scanning_run(query, extra, faults, &digest, &err);
    if (status == HUDIC_OK ? digest.rows == right.rows && digest.sum == right.sum
                           : status == expected && err.status == (int32_t)status && err.message[0])
        return;
    fail_msg("%s with %s %s, allocation %zu, read %zu: status %d, %s", query->table, query->options,
             extra, faults->failing_allocation, faults->failing_read, status, err.message);
}

static void test_each_allocation_failing(void **state) {
    (void)state;
    for (const scanning_case *query = scanning_cases; query->table; query++) {
        scanning_faults clean = {0};
        scanning_digest right = scanning_expect_rows(query, ONE_THREAD, &clean);
        size_t stride = scanning_stride(clean.allocations, 150);
        for (size_t n = 1; n <= clean.allocations; n += stride)
            expect_rows_or(HUDIC_NO_MEMORY, query, ONE_THREAD,
                           &(scanning_faults){.failing_allocation = n}, right);
    }
}

static void test_each_read_failing(void **state) {
    (void)state;
    for (const scanning_case *query = scanning_cases; query->table; query++) {
        scanning_faults clean = {0};
        scanning_digest right = scanning_expect_rows(query, ONE_THREAD, &clean);
        for (size_t n = 1; n <= clean.reads; n += scanning_stride(clean.reads, 60))
            expect_rows_or(HUDIC_IO, query, ONE_THREAD, &(scanning_faults){.failing_read = n},
                           right);
    }
}

static void test_each_memory_limit(void **state) {
    (void)state;
    for (const scanning_case *query = scanning_cases; query->table; query++) {
        scanning_digest right = scanning_expect_rows(query, "", &(scanning_faults){0});
        for (size_t limit = 100; limit < 4000000; limit += limit / 3) {
            char option[80];
            scanning_faults faults = {0};
            (void)snprintf(option, sizeof option, HUDIC_OPT_MEMORY_LIMIT "=%zu", limit);
            expect_rows_or(HUDIC_MEMORY_LIMIT, query, option, &faults, right);
            assert_true(faults.statistics.peak_memory <= limit);
        }
        scanning_expect_rows(query, HUDIC_OPT_MEMORY_LIMIT "=16M", &(scanning_faults){0});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_allocation_failing),
        cmocka_unit_test(test_each_read_failing),
        cmocka_unit_test(test_each_memory_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
