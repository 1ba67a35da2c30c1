/* The fast loops serve only a record's own fields. One level down, the same bytes go to the general
 * decoder, so the two must give the same rows, and reject the same damage. */
#include "support/encoding.h"

#define ROWS 300
#define FIELDS 16
#define DECIMAL "'type':'fixed','size':5,'logicalType':'decimal','precision':11"
#define ALL_FIELDS                                                                                 \
    "{'name':'a','type':['null','string']},{'name':'b','type':['bytes','null']},"                  \
    "{'name':'c','type':'string'},{'name':'d','type':['null','int']},"                             \
    "{'name':'e','type':['long','null']},{'name':'f','type':'long'},"                              \
    "{'name':'g','type':['null','float']},{'name':'h','type':['double','null']},"                  \
    "{'name':'i','type':'double'},{'name':'j','type':['null',{'name':'x'," DECIMAL "}]},"          \
    "{'name':'k','type':{'name':'y'," DECIMAL "}},{'name':'l','type':'int'},"                      \
    "{'name':'m','type':['null','boolean']},{'name':'n','type':['null','string']},"                \
    "{'name':'o','type':'null'},{'name':'p','type':['null','long']}"
#define RECORD(name, fields) "{'type':'record','name':'" name "','fields':[" fields "]}"

/* For each field: its kind, and the branch of its value, or - if it has no union. */
static const char kinds[FIELDS + 1] = "sssillfddxxibsnl";
static const char branches[FIELDS + 1] = "10-10-10-1--11-1";

static void put_random_bytes(hudic_buffer *out, size_t size, unsigned range, uint64_t *seed) {
    for (size_t i = 0; i < size; i++)
        hudic_buffer_append_byte(out, (uint8_t)(encoding_random(seed) % range));
}

static void put_value(hudic_buffer *out, char kind, uint64_t *seed) {
    static const size_t max_lengths[] = {15, 17, 33, 63, 63, 63, 66, 200};
    uint64_t number = encoding_random(seed), choice = encoding_random(seed);
    size_t length = choice % 512 ? number % (max_lengths[choice % 8] + 1) : 8190 + number % 4;
    switch (kind) {
    case 's':
        decoding_put_varint(out, 2 * length);
        put_random_bytes(out, length, 128, seed);
        break;
    case 'i': decoding_put_varint(out, (uint32_t)number >> choice % 32); break;
    case 'l': decoding_put_varint(out, number >> (choice % 64 ? 8 + choice % 56 : 0)); break;
    case 'b': hudic_buffer_append_byte(out, number & 1); break;
    case 'n': break;
    default: put_random_bytes(out, kind == 'f' ? 4 : kind == 'd' ? 8 : 5, 256, seed);
    }
}

/* Returns the datums end to end. */
static hudic_buffer make_datums(uint64_t seed, size_t ends[ROWS]) {
    hudic_buffer out = {0};
    uint64_t null_rate = 2 + encoding_random(&seed) % 200;
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t i = 0; i < FIELDS; i++) {
            bool is_null = branches[i] != '-' && encoding_random(&seed) % null_rate == 0;
            if (branches[i] != '-')
                hudic_buffer_append_byte(&out, 2 * ((branches[i] == '1') != is_null));
            if (!is_null) put_value(&out, kinds[i], &seed);
        }
        ends[row] = out.size;
    }
    assert_non_null(hudic_buffer_reserve(&out, HUDIC_PADDING));
    memset(out.data + out.size, 0, HUDIC_PADDING);
    return out;
}

static hudic_status decode(const hudic_avro_schema *schema, const hudic_buffer *bytes,
                           const size_t *ends, encoding_target *target) {
    hudic_cursor datums[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        datums[row] =
            (hudic_cursor){bytes->data + (row ? ends[row - 1] : 0), bytes->data + ends[row]};
    return hudic_avro_decode(NULL, schema, datums, ROWS, target->columns, NULL);
}

/* `skipped` has a bit for each field that the fast loops skip. Returns whether the data is valid.
 */
static bool expect_alike(hudic_avro_schema *const schemas[2], const hudic_buffer *bytes,
                         const size_t *ends, uint64_t skipped) {
    encoding_target fast, general;
    encoding_target_init(&fast, schemas[0]);
    encoding_target_init(&general, schemas[1]);
    for (size_t i = 0; i < FIELDS; i++) {
        if (skipped >> i & 1)
            fast.columns[i] = NULL;
        else if (kinds[i] == 's') /* so that some text fits, and the rest does not */
            assert_int_equal(hudic_column_reserve_bytes(NULL, fast.columns[i], 12000, NULL), 0);
    }
    hudic_status expected = decode(schemas[1], bytes, ends, &general);
    hudic_status status = decode(schemas[0], bytes, ends, &fast);
    if (!skipped || expected == HUDIC_OK) assert_int_equal(status, expected);
    for (size_t i = 0; expected == HUDIC_OK && i < FIELDS; i++)
        if (fast.columns[i])
            encoding_expect_same_rows(fast.columns[i], &general.columns[0]->children[i], NULL,
                                      ROWS);
    hudic_column_release(&fast.batch);
    hudic_column_release(&general.batch);
    return expected == HUDIC_OK;
}

static void test_fast_loops_agree_with_the_general_decoder(void **state) {
    (void)state;
    hudic_avro_schema *schemas[2];
    hudic_error err;
    EXPECT_OK(decoding_schema(NULL, RECORD("row", ALL_FIELDS), &schemas[0], &err));
    EXPECT_OK(decoding_schema(
        NULL, RECORD("row", "{'name':'r','type':" RECORD("r", ALL_FIELDS) "}"), &schemas[1], &err));
    size_t ends[ROWS], rejected = 0;
    for (uint64_t round = 1, seed = 1; round <= 5; round++) {
        hudic_buffer bytes = make_datums(round, ends);
        assert_true(expect_alike(schemas, &bytes, ends, 0));
        assert_true(expect_alike(schemas, &bytes, ends, 0x7fff));
        assert_true(expect_alike(schemas, &bytes, ends, encoding_random(&seed) & 0x7fff));
        for (int i = 0; i < 30; i++) {
            uint8_t *byte = &bytes.data[encoding_random(&seed) % bytes.size];
            uint8_t flip = (uint8_t)(1U << encoding_random(&seed) % 8);
            *byte ^= flip;
            rejected += !expect_alike(schemas, &bytes, ends, 0);
            *byte ^= flip;
        }
        hudic_buffer_release(&bytes);
    }
    assert_true(rejected > 5);
    hudic_avro_schema_release(schemas[0]);
    hudic_avro_schema_release(schemas[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fast_loops_agree_with_the_general_decoder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
