/* The table keeps 31 bits of each hash, under a secret of the process, so the keys that share
 * them are searched for at each run. */
#include <stdlib.h>

#include "column/key_table.h"
#include "support/encoding.h"

#define CANDIDATES (1 << 19) /* about 32 pairs collide, and none once in 10^14 runs */

static int compare_words(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void find_twins(uint64_t twins[2]) {
    static uint64_t tagged[CANDIDATES];
    for (uint64_t key = 0; key < CANDIDATES; key++)
        tagged[key] = hudic_key_hash((hudic_bytes){(const uint8_t *)&key, sizeof key}) << 32 | key;
    qsort(tagged, CANDIDATES, sizeof *tagged, compare_words);
    size_t at = 1;
    while (at < CANDIDATES - 1 && tagged[at] >> 32 != tagged[at - 1] >> 32)
        at++;
    assert_int_equal(tagged[at] >> 32, tagged[at - 1] >> 32);
    twins[0] = (uint32_t)tagged[at - 1];
    twins[1] = (uint32_t)tagged[at];
}

static hudic_column column_of(uint64_t *keys, size_t count) {
    return (hudic_column){
        .field = hudic_field_of(HUDIC_TYPE_INT64), .values = (uint8_t *)keys, .length = count};
}

static void expect_numbers(const hudic_key_table *table, uint64_t twins[2], uint32_t first,
                           uint32_t second) {
    uint32_t numbers[2];
    hudic_column keys = column_of(twins, 2);
    hudic_key_table_find(table, &keys, numbers);
    assert_int_equal(numbers[0], first);
    assert_int_equal(numbers[1], second);
}

static uint32_t add(hudic_key_table *table, uint64_t key) {
    uint32_t number;
    hudic_column keys = column_of(&key, 1);
    assert_int_equal(hudic_key_table_add(table, &keys, &number, NULL), HUDIC_OK);
    return number;
}

static void add_others(hudic_key_table *table, size_t count) {
    for (size_t i = 0; i < count; i++)
        add(table, CANDIDATES + hudic_key_table_count(table));
}

static void test_keys_that_share_a_hash_stay_apart(void **state) {
    (void)state;
    static const uint32_t others[] = {0, 1000}; /* a small table is searched in another way */
    uint64_t twins[2];
    find_twins(twins);
    hudic_context *ctx = hudic_context_create(NULL, 16 << 20);
    for (size_t i = 0; i < HUDIC_COUNT_OF(others); i++) {
        hudic_key_table *table;
        uint32_t first = others[i];
        assert_int_equal(hudic_key_table_create(ctx, &table, NULL), HUDIC_OK);
        add_others(table, first);
        assert_int_equal(add(table, twins[0]), first);
        expect_numbers(table, twins, first, HUDIC_NO_KEY);
        assert_int_equal(add(table, twins[1]), first + 1);
        expect_numbers(table, twins, first, first + 1);
        add_others(table, 5000);
        expect_numbers(table, twins, first, first + 1);
        assert_int_equal(add(table, twins[1]), first + 1);
        assert_int_equal(add(table, twins[0]), first);
        hudic_key_table_release(table);
    }
    hudic_context_release(ctx);
}

/* Keys repeat within a call, and buckets overflow, at sizes with and without the prefilter. */
static void test_keys_are_numbered_in_order_of_arrival(void **state) {
    (void)state;
    enum { SPACE = 200000, MAX_CALL = 1500 };
    static uint32_t model[SPACE];
    uint64_t keys[MAX_CALL], seed = 1;
    uint32_t numbers[MAX_CALL], count = 0;
    hudic_key_table *table;
    memset(model, 0xff, sizeof model);
    assert_int_equal(hudic_key_table_create(NULL, &table, NULL), HUDIC_OK);
    for (size_t call = 1; call <= 200; call++) {
        hudic_column column = column_of(keys, encoding_random(&seed) % MAX_CALL);
        for (size_t i = 0; i < column.length; i++)
            keys[i] = encoding_random(&seed) % (call % 5 ? SPACE : call);
        hudic_key_table_find(table, &column, numbers);
        for (size_t i = 0; i < column.length; i++)
            assert_int_equal(numbers[i], model[keys[i]]);
        assert_int_equal(hudic_key_table_add(table, &column, numbers, NULL), HUDIC_OK);
        for (size_t i = 0; i < column.length; i++) {
            if (model[keys[i]] == HUDIC_NO_KEY) model[keys[i]] = count++;
            assert_int_equal(numbers[i], model[keys[i]]);
        }
        assert_int_equal(hudic_key_table_count(table), count);
    }
    assert_true(count > 60000);
    hudic_key_table_release(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_keys_that_share_a_hash_stay_apart),
        cmocka_unit_test(test_keys_are_numbered_in_order_of_arrival)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
