#include "column/key_filter.h"
#include "support/encoding.h"

#define KEYS 20001

/* With 8 bits for each key, about 4% of the others pass. */
static void test_it_has_the_marked_keys_and_few_others(void **state) {
    (void)state;
    static uint8_t is_added[KEYS], marks[KEYS];
    hudic_column keys;
    hudic_key_filter filter;
    assert_int_equal(hudic_column_init(NULL, hudic_field_of(HUDIC_TYPE_BINARY), &keys, NULL),
                     HUDIC_OK);
    for (uint32_t key = 0; key < KEYS; key++) {
        is_added[key] = key % 2;
        assert_int_equal(hudic_column_append_value(NULL, &keys, &key, sizeof key, NULL), HUDIC_OK);
    }
    assert_int_equal(hudic_key_filter_init(NULL, KEYS / 2, KEYS, &filter, NULL), HUDIC_OK);
    hudic_key_filter_add(&filter, &keys, is_added);
    hudic_key_filter_mark(&filter, &keys, marks);
    size_t others = 0;
    for (size_t key = 0; key < KEYS; key++) {
        assert_true(marks[key] >= is_added[key]);
        others += marks[key] > is_added[key];
    }
    assert_true(others < KEYS / 2 / 16);
    hudic_key_filter_release(&filter);
    hudic_column_release(&keys);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_has_the_marked_keys_and_few_others)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
