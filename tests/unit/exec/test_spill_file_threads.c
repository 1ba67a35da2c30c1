#include "exec/for_each.h"
#include "exec/spill/spill_file.h"
#include "support/encoding.h"

#define MAX_ROWS 4

typedef struct {
    const char *name;
    size_t count;
    const char *values[MAX_ROWS]; /* NULL is a null */
} text_case;

static void append_case(hudic_context *ctx, const text_case *rows, hudic_column *column) {
    for (size_t row = 0; row < rows->count; row++) {
        const char *value = rows->values[row];
        assert_int_equal(value ? hudic_column_append_value(ctx, column, value, strlen(value), NULL)
                               : hudic_column_append_nulls(ctx, column, 1, NULL),
                         HUDIC_OK);
    }
}

static hudic_spill_extent write_case(hudic_context *ctx, hudic_spill_file *file,
                                     const hudic_field *schema, const text_case *rows) {
    hudic_column batch;
    hudic_spill_extent extent;
    assert_int_equal(hudic_column_init(ctx, schema, &batch, NULL), HUDIC_OK);
    append_case(ctx, rows, batch.children);
    batch.length = rows->count;
    assert_int_equal(hudic_spill_file_write(file, &batch, &extent, NULL), HUDIC_OK);
    hudic_column_release(&batch);
    return extent;
}

static void assert_rows(const hudic_column *column, size_t first, const text_case *rows) {
    for (size_t row = 0; row < rows->count; row++) {
        const char *value = rows->values[row] ? rows->values[row] : "";
        hudic_bytes got = hudic_column_bytes(column, first + row);
        if (hudic_column_is_null(column, first + row) != !rows->values[row] ||
            got.size != strlen(value) || (got.size && memcmp(got.data, value, got.size) != 0))
            fail_msg("%s: row %zu", rows->name, row);
    }
}

/* Each case is appended to all those before it. */
static void test_text_comes_back_whether_or_not_it_is_constant(void **state) {
    (void)state;
    static const text_case cases[] = {
        {"all empty", 3, {"", "", ""}},
        {"constant", 4, {"abc", "abc", "abc", "abc"}},
        {"one row", 1, {"abc"}},
        {"no rows", 0, {0}},
        {"the last differs", 3, {"ab", "ab", "ac"}},
        {"the same bytes, cut unevenly", 3, {"aa", "a", "aaa"}},
        {"empty, then not", 2, {"", "a"}},
        {"empty and null", 2, {"", NULL}},
        {"constant after nulls", 2, {"x", "x"}},
    };
    hudic_context *ctx = hudic_context_create(NULL, 0);
    hudic_field schema = hudic_struct_field(hudic_field_of(HUDIC_TYPE_STRING), 1);
    hudic_spill_file *file;
    hudic_column all;
    assert_int_equal(hudic_spill_file_create(ctx, NULL, &file, NULL), HUDIC_OK);
    assert_int_equal(hudic_column_init(ctx, &schema, &all, NULL), HUDIC_OK);
    for (size_t i = 0; i < HUDIC_COUNT_OF(cases); i++) {
        size_t first = all.length;
        hudic_spill_extent extent = write_case(ctx, file, &schema, &cases[i]);
        assert_int_equal(hudic_spill_file_read(file, extent, &all, NULL), HUDIC_OK);
        assert_int_equal(all.children->length, first + cases[i].count);
        assert_rows(all.children, first, &cases[i]);
    }
    assert_int_equal(write_case(ctx, file, &schema, &cases[1]).size,
                     write_case(ctx, file, &schema, &cases[2]).size);
    hudic_column_release(&all);
    hudic_spill_file_close(file);
    hudic_context_release(ctx);
}

/* ---- Batches of numbers: a column, its copy, and one that differs in the last row ---- */

enum { BATCHES = 200, COLUMNS = 3, MANY_ROWS = 4000 };

typedef struct {
    hudic_context *ctx;
    hudic_spill_file *file;
    hudic_field fields[COLUMNS], schema;
    hudic_spill_extent extents[BATCHES];
} numbers;

/* Small batches are read whole, and large ones by column. */
static size_t rows_of(size_t item) {
    return item % 2 ? MANY_ROWS : 3;
}

static uint64_t number_at(size_t item, size_t column, size_t row) {
    return item * MANY_ROWS + row + (column == 2 && row + 1 == rows_of(item));
}

static hudic_status write_numbers(void *state, size_t item, hudic_decode_scratch *scratch,
                                  hudic_error *err) {
    (void)scratch;
    numbers *n = state;
    hudic_column batch;
    hudic_status status = hudic_column_init(n->ctx, &n->schema, &batch, err);
    for (size_t column = 0; column < COLUMNS; column++) {
        for (size_t row = 0; status == HUDIC_OK && row < rows_of(item); row++) {
            uint64_t value = number_at(item, column, row);
            status = hudic_column_append_value(n->ctx, &batch.children[column], &value,
                                               sizeof value, err);
        }
    }
    batch.length = rows_of(item);
    if (status == HUDIC_OK)
        status = hudic_spill_file_write(n->file, &batch, &n->extents[item], err);
    hudic_column_release(&batch);
    return status;
}

static void assert_numbers(const numbers *n, size_t item) {
    hudic_column batch;
    assert_int_equal(hudic_column_init(n->ctx, &n->schema, &batch, NULL), HUDIC_OK);
    hudic_column_release(&batch.children[0]); /* its copy must not need it to be read */
    assert_int_equal(hudic_spill_file_read(n->file, n->extents[item], &batch, NULL), HUDIC_OK);
    assert_int_equal(batch.length, rows_of(item));
    for (size_t column = 1; column < COLUMNS; column++)
        for (size_t row = 0; row < batch.length; row++)
            if (((const uint64_t *)batch.children[column].values)[row] !=
                number_at(item, column, row))
                fail_msg("batch %zu, column %zu, row %zu", item, column, row);
    hudic_column_release(&batch);
}

static void test_threads_write_at_once_and_a_copied_column_is_stored_once(void **state) {
    (void)state;
    numbers n = {.ctx = hudic_context_create(NULL, 0)};
    for (size_t i = 0; i < COLUMNS; i++)
        n.fields[i] = *hudic_field_of(HUDIC_TYPE_UINT64);
    n.schema = hudic_struct_field(n.fields, COLUMNS);
    assert_int_equal(hudic_spill_file_create(n.ctx, NULL, &n.file, NULL), HUDIC_OK);
    assert_int_equal(hudic_for_each(n.ctx, 8, BATCHES, write_numbers, &n, NULL), HUDIC_OK);
    for (size_t item = 0; item < BATCHES; item++)
        assert_numbers(&n, item);
    assert_int_equal(n.extents[1].size / (MANY_ROWS * sizeof(uint64_t)), COLUMNS - 1);
    hudic_spill_file_close(n.file);
    hudic_context_release(n.ctx);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_text_comes_back_whether_or_not_it_is_constant),
        cmocka_unit_test(test_threads_write_at_once_and_a_copied_column_is_stored_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
