#include "support/encoding.h"

#define MAX_ROWS 70

/* The lists are allocated to their exact size, so that a sanitizer sees a write past the end. */
static void test_rows_are_listed_as_by_a_plain_loop(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t round = 0; round < 2000; round++) {
        size_t count = round % MAX_ROWS, found = 0;
        uint8_t marks[MAX_ROWS];
        uint32_t values[MAX_ROWS], expected[MAX_ROWS], absent = round % 2 ? UINT32_MAX : 0;
        uint64_t eighths = encoding_random(&seed) % 9;
        for (uint32_t row = 0; row < count; row++) {
            bool is_listed = encoding_random(&seed) % 8 < eighths;
            uint64_t bit = encoding_random(&seed);
            marks[row] = (uint8_t)(is_listed << bit % 8);
            values[row] = absent ^ (uint32_t)is_listed << bit % 32;
            if (is_listed) expected[found++] = row;
        }
        uint32_t *rows = hudic_alloc(NULL, count, sizeof *rows);
        assert_int_equal(hudic_marked_rows(marks, count, rows), found);
        assert_memory_equal(rows, expected, found * sizeof *rows);
        memset(rows, 0xff, count * sizeof *rows);
        assert_int_equal(hudic_unequal_rows(values, count, absent, rows), found);
        assert_memory_equal(rows, expected, found * sizeof *rows);
        hudic_free(rows);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_rows_are_listed_as_by_a_plain_loop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
