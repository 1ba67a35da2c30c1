#include "format/parquet/read/gather.h"

#include "column/constant.h"
#include "platform/compiler.h"

/* Loops that are written once, and compiled for each constant width that they are called with. */
#define SPECIALIZED static HUDIC_ALWAYS_INLINE

enum { UNIX_EPOCH_JULIAN_DAY = 2440588, MAX_TEXT_AHEAD = 4 << 20 };

static inline size_t index_at(const uint32_t *indices, size_t i) {
    return indices ? indices[i] : i;
}

/* Keeps the first `width` bytes of each selected value, which narrows a little-endian integer. */
SPECIALIZED void copy_selected(const uint8_t *restrict from, size_t stride, const uint32_t *indices,
                               size_t count, size_t width, uint8_t *restrict to) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * width, from + index_at(indices, i) * stride, width);
}

static void copy_values(const uint8_t *from, size_t width, const uint32_t *indices, size_t count,
                        uint8_t *to) {
    if (!indices) {
        memcpy(to, from, count * width);
        return;
    }
    switch (width) {
    case 1: copy_selected(from, 1, indices, count, 1, to); break;
    case 2: copy_selected(from, 2, indices, count, 2, to); break;
    case 4: copy_selected(from, 4, indices, count, 4, to); break;
    case 8: copy_selected(from, 8, indices, count, 8, to); break;
    default: copy_selected(from, 16, indices, count, 16, to);
    }
}

static inline hudic_int128 short_decimal(const uint8_t *bytes, size_t size) {
    return (int64_t)hudic_load_be64(bytes) >> (64 - 8 * size);
}

/* Big-endian two's complement of any size. False if it is empty or passes 128 bits. */
static bool load_decimal(const uint8_t *bytes, size_t size, hudic_int128 *out) {
    if (!size) return false;
    for (; size > 16; bytes++, size--)
        if (bytes[0] != (bytes[1] & 0x80 ? 0xff : 0)) return false;
    hudic_uint128 bits = (hudic_uint128)hudic_load_be64(bytes) << 64 | hudic_load_be64(bytes + 8);
    *out = (hudic_int128)bits >> (128 - 8 * size);
    return true;
}

static hudic_status bad_decimal(hudic_error *err) {
    return HUDIC_FAIL(err, HUDIC_CORRUPT, "a decimal is empty or has more than 128 bits");
}

static hudic_status widen_decimals(const hudic_pq_node *leaf, const uint8_t *from,
                                   const uint32_t *indices, size_t count, hudic_int128 *restrict to,
                                   hudic_error *err) {
    size_t width = leaf->width;
    if (leaf->physical == HUDIC_PQ_INT32) {
        for (size_t i = 0; i < count; i++)
            to[i] = (int32_t)hudic_load_le32(from + index_at(indices, i) * 4);
    } else if (leaf->physical == HUDIC_PQ_INT64) {
        for (size_t i = 0; i < count; i++)
            to[i] = (int64_t)hudic_load_le64(from + index_at(indices, i) * 8);
    } else if (width <= 8) {
        for (size_t i = 0; i < count; i++)
            to[i] = short_decimal(from + index_at(indices, i) * width, width);
    } else {
        for (size_t i = 0; i < count; i++)
            if (!load_decimal(from + index_at(indices, i) * width, width, &to[i]))
                return bad_decimal(err);
    }
    return HUDIC_OK;
}

/* Nanoseconds of the day, then a Julian day. */
static hudic_status convert_int96(hudic_unit unit, const uint8_t *from, const uint32_t *indices,
                                  size_t count, int64_t *to, hudic_error *err) {
    int64_t divisor = unit == HUDIC_NANOS ? 1 : unit == HUDIC_MICROS ? 1000 : 1000000;
    int64_t per_day = INT64_C(86400000000000) / divisor;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *value = from + index_at(indices, i) * 12;
        hudic_int128 days = (int64_t)(int32_t)hudic_load_le32(value + 8) - UNIX_EPOCH_JULIAN_DAY;
        hudic_int128 time = days * per_day + (int64_t)hudic_load_le64(value) / divisor;
        to[i] = (int64_t)time;
        /* Spark's microseconds wrap as it writes them, and wrap back here. */
        if (to[i] != time && unit == HUDIC_NANOS)
            return HUDIC_FAIL(err, HUDIC_UNSUPPORTED,
                              "an INT96 timestamp lies outside the years 1677 to 2262, which "
                              "nanoseconds can hold");
    }
    return HUDIC_OK;
}

/* Room for `size` more bytes, in `count` rows, after the `used` that the column has. */
static hudic_status reserve_text(const hudic_pq_sink *sink, size_t used, size_t size,
                                 size_t count) {
    size_t total = used + size;
    if (count && total <= INT32_MAX &&
        total + HUDIC_PADDING > hudic_capacity(sink->column->values)) {
        size_t ahead = size * HUDIC_MIN(sink->rows_to_come, MAX_TEXT_AHEAD) / count;
        total = HUDIC_MIN(total + HUDIC_MIN(ahead + ahead / 16, MAX_TEXT_AHEAD), INT32_MAX);
    }
    return hudic_column_reserve_bytes(sink->ctx, sink->column, total, sink->err);
}

/* Copies `max` bytes whatever the length, since a branch on it would be mispredicted. With `max` 0,
 * it copies each string exactly. */
SPECIALIZED void copy_strings(hudic_pq_strings from, const uint32_t *indices, size_t count,
                              size_t max_size, const int32_t *offsets, uint8_t *restrict to) {
    for (size_t i = 0; i < count; i++) {
        size_t size = max_size ? max_size : (size_t)(offsets[i + 1] - offsets[i]);
        memcpy(to + offsets[i], from.data + from.starts[index_at(indices, i)], size);
    }
}

static hudic_status append_strings(hudic_pq_strings from, const uint32_t *indices, size_t count,
                                   const hudic_pq_sink *sink) {
    hudic_column *column = sink->column;
    int32_t *restrict offsets = column->offsets + column->length;
    size_t used = (size_t)offsets[0], end = used;
    uint32_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t *start = from.starts + index_at(indices, i);
        uint32_t size = start[1] - start[0] - from.gap;
        longest = HUDIC_MAX(longest, size);
        end += size;
        offsets[i + 1] = (int32_t)end; /* if this wraps, reserving fails */
    }
    HUDIC_TRY(reserve_text(sink, used, end - used, count));
    _Static_assert(HUDIC_PADDING >= 64, "short strings are copied as up to 64 bytes");
    switch ((longest + 15) / 16) {
    case 0: break;
    case 1: copy_strings(from, indices, count, 16, offsets, column->values); break;
    case 2: copy_strings(from, indices, count, 32, offsets, column->values); break;
    case 3: copy_strings(from, indices, count, 48, offsets, column->values); break;
    case 4: copy_strings(from, indices, count, 64, offsets, column->values); break;
    default: copy_strings(from, indices, count, 0, offsets, column->values);
    }
    column->length += count;
    return HUDIC_OK;
}

hudic_status hudic_pq_gather_strings(hudic_pq_strings strings, const uint32_t *indices,
                                     size_t count, const hudic_pq_sink *sink) {
    hudic_column *column = sink->column;
    if (column->field->type != HUDIC_TYPE_DECIMAL)
        return append_strings(strings, indices, count, sink);
    hudic_int128 *to = (hudic_int128 *)column->values + column->length;
    for (size_t i = 0; i < count; i++) {
        const uint32_t *start = strings.starts + index_at(indices, i);
        if (!load_decimal(strings.data + start[0], start[1] - start[0] - strings.gap, &to[i]))
            return bad_decimal(sink->err);
    }
    column->length += count;
    return HUDIC_OK;
}

static hudic_status append_fixed_binary(const uint8_t *values, uint32_t width,
                                        const uint32_t *indices, size_t count,
                                        const hudic_pq_sink *sink) {
    uint32_t starts[HUDIC_PQ_BLOCK + 1];
    for (size_t i = 0, last = index_at(indices, count - 1); i <= last + 1; i++)
        starts[i] = (uint32_t)i * width;
    return append_strings((hudic_pq_strings){values, starts, 0}, indices, count, sink);
}

hudic_status hudic_pq_gather_fixed(const hudic_pq_node *leaf, const uint8_t *values,
                                   const uint32_t *indices, size_t count,
                                   const hudic_pq_sink *sink) {
    hudic_column *column = sink->column;
    const hudic_field *field = leaf->field;
    if (field->type == HUDIC_TYPE_BINARY)
        return append_fixed_binary(values, leaf->width, indices, count, sink);
    size_t width = hudic_type_width(field->type);
    void *to = column->values + column->length * width;
    column->length += count;
    if (field->type == HUDIC_TYPE_DECIMAL)
        return widen_decimals(leaf, values, indices, count, to, sink->err);
    if (leaf->physical == HUDIC_PQ_INT96)
        return convert_int96(field->unit, values, indices, count, to, sink->err);
    if (width == leaf->width)
        copy_values(values, width, indices, count, to);
    else if (width == 1)
        copy_selected(values, 4, indices, count, 1, to);
    else
        copy_selected(values, 4, indices, count, 2, to);
    return HUDIC_OK;
}

hudic_status hudic_pq_gather_rows(const hudic_column *from, const uint32_t *indices, size_t count,
                                  const hudic_pq_sink *sink) {
    size_t width = hudic_type_width(from->field->type);
    if (!width) {
        hudic_pq_strings strings = {from->values, (const uint32_t *)from->offsets, 0};
        return append_strings(strings, indices, count, sink);
    }
    hudic_column *column = sink->column;
    copy_values(from->values, width, indices, count, column->values + column->length * width);
    column->length += count;
    return HUDIC_OK;
}

hudic_status hudic_pq_repeat_row(const hudic_column *from, uint32_t row, size_t count,
                                 const hudic_pq_sink *sink) {
    hudic_column *column = sink->column;
    size_t width = hudic_type_width(from->field->type);
    hudic_bytes value =
        width ? (hudic_bytes){from->values + row * width, width} : hudic_column_bytes(from, row);
    if (!width)
        HUDIC_TRY(
            reserve_text(sink, (size_t)column->offsets[column->length], value.size * count, count));
    hudic_column_repeat(column, value, count);
    return HUDIC_OK;
}

/* Backwards, so that no value is overwritten before it has moved. */
SPECIALIZED void spread_values(uint8_t *data, size_t values, const uint8_t *valid, size_t rows,
                               size_t width) {
    while (rows--) {
        uint64_t words[2] = {0}, mask = 0 - (uint64_t)valid[rows];
        values -= valid[rows];
        memcpy(words, data + values * width, width);
        words[0] &= mask;
        words[1] &= mask;
        memcpy(data + rows * width, words, width);
    }
}

static void spread_offsets(int32_t *offsets, size_t values, const uint8_t *valid, size_t rows) {
    for (; rows; rows--) {
        offsets[rows] = offsets[values];
        values -= valid[rows - 1];
    }
}

void hudic_pq_spread(hudic_column *column, size_t values, const uint8_t *valid, size_t rows) {
    size_t first = column->length - values;
    switch (hudic_type_width(column->field->type)) {
    case 0: spread_offsets(column->offsets + first, values, valid, rows); break;
    case 1: spread_values(column->values + first, values, valid, rows, 1); break;
    case 2: spread_values(column->values + first * 2, values, valid, rows, 2); break;
    case 4: spread_values(column->values + first * 4, values, valid, rows, 4); break;
    case 8: spread_values(column->values + first * 8, values, valid, rows, 8); break;
    default: spread_values(column->values + first * 16, values, valid, rows, 16);
    }
    column->length = first + rows;
}
