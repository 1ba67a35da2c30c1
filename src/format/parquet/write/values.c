#include "format/parquet/write/values.h"

#include "column/arrow/arrow.h"

#define SHORT_VALUE 48 /* copying this much, into the padding, is quicker than a call */

/* ---- Stored values ---- */

static void store_decimal(const uint8_t *value, size_t width, uint8_t *out) {
    if (width < sizeof(hudic_int128)) {
        memcpy(out, value, sizeof(uint64_t)); /* the next value or the padding takes the excess */
        return;
    }
    const uint64_t big_endian[] = {hudic_load_be64(value + 8), hudic_load_be64(value)};
    memcpy(out, big_endian, sizeof big_endian);
}

static int32_t widened(const hudic_column *column, size_t row) {
    const void *values = column->values;
    switch (column->field->type) {
    case HUDIC_TYPE_INT8: return ((const int8_t *)values)[row];
    case HUDIC_TYPE_INT16: return ((const int16_t *)values)[row];
    case HUDIC_TYPE_UINT8: return ((const uint8_t *)values)[row];
    default: return ((const uint16_t *)values)[row];
    }
}

static hudic_status convert(hudic_context *ctx, const hudic_pq_write_leaf *leaf,
                            const hudic_column *column, const uint32_t *rows, size_t count,
                            hudic_column *out, hudic_error *err) {
    size_t width = leaf->width;
    const hudic_field *stored =
        width == sizeof(hudic_int128)
            ? leaf->field
            : hudic_field_of(width == sizeof(int32_t) ? HUDIC_TYPE_INT32 : HUDIC_TYPE_INT64);
    HUDIC_TRY(hudic_column_init(ctx, stored, out, err));
    HUDIC_TRY(hudic_column_reserve(ctx, out, count, err));
    for (size_t i = 0; i < count; i++) {
        uint8_t *value = out->values + i * width;
        if (leaf->field->type == HUDIC_TYPE_DECIMAL)
            store_decimal(column->values + rows[i] * sizeof(hudic_int128), width, value);
        else
            memcpy(value, &(int32_t){widened(column, rows[i])}, sizeof(int32_t));
    }
    out->length = count;
    return HUDIC_OK;
}

/* The fewest bytes that hold the number in two's complement. */
static size_t decimal_size(hudic_int128 value) {
    hudic_uint128 magnitude = (hudic_uint128)(value < 0 ? ~value : value);
    uint64_t high = (uint64_t)(magnitude >> 64);
    int bits = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)magnitude | 1);
    return (size_t)bits / 8 + 1;
}

/* Makes a binary column of big-endian numbers, each of the leaf's width or as short as it can be.
 */
static hudic_status resize_decimals(hudic_context *ctx, const hudic_pq_write_leaf *leaf,
                                    const hudic_column *column, const uint32_t *rows, size_t count,
                                    hudic_column *out, hudic_error *err) {
    uint8_t whole[sizeof(hudic_int128)];
    HUDIC_TRY(hudic_column_init(ctx, hudic_field_of(HUDIC_TYPE_BINARY), out, err));
    HUDIC_TRY(hudic_column_reserve(ctx, out, count, err));
    HUDIC_TRY(hudic_column_reserve_bytes(ctx, out,
                                         count * (leaf->width ? leaf->width : sizeof whole), err));
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        hudic_int128 value;
        memcpy(&value, column->values + rows[i] * sizeof value, sizeof value);
        size_t needed = decimal_size(value), size = leaf->width ? leaf->width : needed;
        if (needed > size)
            return HUDIC_FAIL(err, HUDIC_INVALID,
                              "a decimal does not fit the %zu bytes of its type", size);
        store_decimal((const uint8_t *)&value, sizeof whole, whole);
        memset(out->values + end, value < 0 ? 0xff : 0, size - needed);
        end += size;
        memcpy(out->values + end - needed, whole + sizeof whole - needed, needed);
        out->offsets[i + 1] = (int32_t)end;
    }
    out->length = count;
    return HUDIC_OK;
}

static hudic_status micros_to_millis(hudic_context *ctx, const hudic_column *column,
                                     const uint32_t *rows, size_t count, hudic_column *out,
                                     hudic_error *err) {
    HUDIC_TRY(hudic_column_init(ctx, hudic_field_of(HUDIC_TYPE_INT64), out, err));
    HUDIC_TRY(hudic_column_reserve(ctx, out, count, err));
    for (size_t i = 0; i < count; i++) {
        int64_t micros = (int64_t)hudic_load_le64(column->values + rows[i] * sizeof(int64_t));
        if (micros % 1000)
            return HUDIC_FAIL(err, HUDIC_INVALID,
                              "a timestamp has microseconds, and the schema stores milliseconds");
        memcpy(out->values + i * sizeof micros, &(int64_t){micros / 1000}, sizeof micros);
    }
    out->length = count;
    return HUDIC_OK;
}

static bool is_symbol(const hudic_avro_node *avro, hudic_bytes value) {
    for (size_t i = 0; i < avro->count; i++)
        if (avro->symbols[i].size == value.size &&
            hudic_bytes_compare(avro->symbols[i], value) == 0)
            return true;
    return false;
}

/* Columns hold Avro's enums and fixed types as any text or binary, so they may not fit. */
static hudic_status check_bytes(const hudic_avro_node *avro, const hudic_column *column,
                                const uint32_t *rows, size_t count, hudic_error *err) {
    for (size_t i = 0; i < count; i++) {
        hudic_bytes value = hudic_column_bytes(column, rows[i]);
        if (avro->kind == HUDIC_AVRO_FIXED && value.size != avro->size)
            return HUDIC_FAIL(err, HUDIC_INVALID,
                              "a value has %zu bytes, and its fixed type has %zu", value.size,
                              (size_t)avro->size);
        if (avro->kind == HUDIC_AVRO_ENUM && !is_symbol(avro, value))
            return HUDIC_FAIL(err, HUDIC_INVALID, "a value is not a symbol of the enum %s",
                              avro->type_name);
    }
    return HUDIC_OK;
}

static bool changes_width(const hudic_pq_write_leaf *leaf) {
    hudic_type type = leaf->field->type;
    return type == HUDIC_TYPE_DECIMAL ||
           (!hudic_type_is_bytes(type) && leaf->width != hudic_type_width(type));
}

static bool changes_unit(const hudic_pq_write_leaf *leaf) {
    return leaf->avro && leaf->field->type == HUDIC_TYPE_TIMESTAMP &&
           leaf->field->unit != leaf->avro->field.unit;
}

static bool needs_check(const hudic_pq_write_leaf *leaf) {
    return leaf->avro && hudic_type_is_bytes(leaf->field->type) &&
           leaf->avro->kind != HUDIC_AVRO_BYTES;
}

static hudic_status gather_rows(hudic_context *ctx, const hudic_pq_write_leaf *leaf,
                                const hudic_column *column, const uint32_t *rows, size_t count,
                                hudic_column *out, hudic_error *err) {
    if (hudic_pq_write_is_resized_decimal(leaf))
        return resize_decimals(ctx, leaf, column, rows, count, out, err);
    if (changes_unit(leaf)) return micros_to_millis(ctx, column, rows, count, out, err);
    if (needs_check(leaf)) HUDIC_TRY(check_bytes(leaf->avro, column, rows, count, err));
    if (changes_width(leaf)) return convert(ctx, leaf, column, rows, count, out, err);
    HUDIC_TRY(hudic_column_init(ctx, column->field, out, err));
    return hudic_column_append_rows(ctx, out, column, rows, count, err);
}

bool hudic_pq_write_is_as_stored(const hudic_pq_write_leaf *leaf, const hudic_column *column) {
    return leaf->field->type != HUDIC_TYPE_NULL && !changes_width(leaf) && !changes_unit(leaf) &&
           !needs_check(leaf) && !(column->valid && memchr(column->valid, 0, column->length));
}

hudic_status hudic_pq_write_values_gather(hudic_context *ctx, const hudic_pq_write_leaf *leaf,
                                          const hudic_column *column,
                                          const hudic_pq_write_levels *levels, hudic_column *out,
                                          hudic_error *err) {
    *out = (hudic_column){0};
    uint32_t *rows = hudic_alloc(ctx, column->length + 1, sizeof *rows);
    if (!rows) return hudic_no_memory(ctx, err);
    size_t count = hudic_pq_write_levels_rows(levels, rows);
    hudic_status status = gather_rows(ctx, leaf, column, rows, count, out, err);
    hudic_free(rows);
    return status;
}

/* ---- The plain encoding ---- */

size_t hudic_pq_write_plain_size(const hudic_pq_write_leaf *leaf, const hudic_column *values) {
    if (values->field->type == HUDIC_TYPE_BOOL) return (values->length + 7) / 8;
    if (leaf->width) return values->length * leaf->width;
    return values->length * sizeof(uint32_t) + (size_t)values->offsets[values->length];
}

static uint8_t *put_bytes(uint8_t *out, hudic_bytes value) {
    memcpy(out, &(uint32_t){(uint32_t)value.size}, sizeof(uint32_t));
    if (value.size > SHORT_VALUE)
        memcpy(out + sizeof(uint32_t), value.data, value.size);
    else if (value.size)
        memcpy(out + sizeof(uint32_t), value.data, SHORT_VALUE);
    return out + sizeof(uint32_t) + value.size;
}

static void put_all_bytes(uint8_t *out, hudic_column values) {
    for (size_t row = 0; row < values.length; row++)
        out = put_bytes(out, hudic_column_bytes(&values, row));
}

void hudic_pq_write_append_plain(hudic_buffer *page, const hudic_pq_write_leaf *leaf,
                                 const hudic_column *values) {
    if (!values->length) return;
    size_t size = hudic_pq_write_plain_size(leaf, values);
    uint8_t *out = hudic_buffer_reserve(page, size);
    if (!out) return;
    page->size += size;
    if (values->field->type == HUDIC_TYPE_BOOL)
        hudic_pack_bits(values->values, values->length, out);
    else if (leaf->width)
        memcpy(out, values->values, size);
    else
        put_all_bytes(out, *values);
}
