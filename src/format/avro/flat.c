/* Nulls and the sizes of varints are as good as random, so the loops here do not branch on them.
 * Text has a quicker loop that does, and that is left at a chunk's first null. */
#include "format/avro/flat.h"

#include "format/avro/wire.h"

#define SPECIALIZED static HUDIC_ALWAYS_INLINE
#define UNLIKELY(condition) __builtin_expect(condition, 0)

typedef struct {
    hudic_cursor *restrict datums;
    size_t count;
    bool is_optional;   /* a constant in each loop */
    uint64_t value_tag; /* the byte of the union's branch that is not null: 0 or 2 */
} field_values;

/* A value as it starts. A null is read as zeros, and takes no bytes. */
typedef struct {
    const uint8_t *pos;
    uint64_t word;       /* its first eight bytes */
    uint64_t if_present; /* all bits, or none for a null */
    bool is_valid;       /* its union has such a branch */
} value;

SPECIALIZED value open_value(field_values field, size_t i) {
    const uint8_t *pos = field.datums[i].pos;
    if (!field.is_optional) return (value){pos, hudic_load_le64(pos), UINT64_MAX, true};
    uint64_t other = *pos ^ field.value_tag, if_present = other / 2 - 1;
    return (value){pos + 1, hudic_load_le64(pos + 1) & if_present, if_present, !(other & ~2U)};
}

/* Moves the datum's cursor past a value of `size` bytes, unless that is damaged. */
SPECIALIZED bool close_value(field_values field, size_t i, value v, size_t size) {
    const uint8_t *end = v.pos + (size & v.if_present);
    if (UNLIKELY(!v.is_valid) || UNLIKELY(end > field.datums[i].end)) return false;
    field.datums[i].pos = end;
    return true;
}

/* Of a varint of up to eight bytes: the top bit of its last byte, and maybe higher ones. Else 0. */
SPECIALIZED uint64_t varint_ends(value v) {
    return ~v.word & 0x8080808080808080;
}

SPECIALIZED size_t varint_size(uint64_t ends) {
    return (size_t)__builtin_ctzll(ends) / 8 + 1;
}

/* The length of text, and the size of that number: one byte or two. False for any other. */
SPECIALIZED bool text_length(value v, size_t *length, size_t *header) {
    *length = (v.word & 0xff) / 2;
    *header = 1;
    if (!UNLIKELY(v.word & 0x81)) return true;
    *length = (v.word & 0x7f) / 2 | (v.word & 0x7f00) >> 2;
    *header = 2;
    return !(v.word & 0x8001);
}

/* Optional text that is not null, and is shorter than 64 bytes, takes half the instructions. Hudi's
 * five meta fields and most others are such. */
SPECIALIZED bool take_short_text(field_values field, size_t i, size_t max_length, size_t *length) {
    hudic_cursor *datum = &field.datums[i];
    *length = datum->pos[1] / 2;
    const uint8_t *end = datum->pos + 2 + *length;
    if (UNLIKELY((hudic_load_le32(datum->pos) & 0x81ff) != field.value_tag) ||
        UNLIKELY(end > datum->end) || UNLIKELY(*length > max_length))
        return false;
    datum->pos = end;
    return true;
}

/* ---- Skipping ---- */

SPECIALIZED size_t skip_fixed(field_values field, size_t size) {
    size_t i = 0;
    while (i < field.count && close_value(field, i, open_value(field, i), size))
        i++;
    return i;
}

SPECIALIZED size_t skip_varints(field_values field) {
    for (size_t i = 0; i < field.count; i++) {
        value v = open_value(field, i);
        uint64_t ends = varint_ends(v);
        if (UNLIKELY(!ends) || !close_value(field, i, v, varint_size(ends))) return i;
    }
    return field.count;
}

SPECIALIZED size_t skip_text(field_values field) {
    for (size_t i = 0, length, header; i < field.count; i++) {
        value v = open_value(field, i);
        if (!text_length(v, &length, &header) || !close_value(field, i, v, header + length))
            return i;
    }
    return field.count;
}

static size_t skip_short_text(field_values field) {
    size_t i = 0, length;
    while (i < field.count && take_short_text(field, i, SIZE_MAX, &length))
        i++;
    return i;
}

SPECIALIZED size_t skip_values(const hudic_avro_node *type, field_values field) {
    if (type->size <= HUDIC_PADDING) return skip_fixed(field, type->size);
    if (type->kind == HUDIC_AVRO_INT || type->kind == HUDIC_AVRO_LONG) return skip_varints(field);
    if (type->kind != HUDIC_AVRO_BYTES) return 0;
    size_t done = field.is_optional ? skip_short_text(field) : 0;
    field.datums += done;
    field.count -= done;
    return done + skip_text(field);
}

size_t hudic_avro_skip_flat(const hudic_avro_node *field, hudic_cursor *datums, size_t count) {
    if (!hudic_avro_is_optional(field))
        return skip_values(field, (field_values){datums, count, false, 0});
    return skip_values(&field->children[field->main_branch],
                       (field_values){datums, count, true, 2 * (uint64_t)field->main_branch});
}

/* ---- Decoding ---- */

SPECIALIZED size_t decode_floats(field_values field, size_t width, uint8_t *restrict present,
                                 uint8_t *restrict values) {
    for (size_t i = 0; i < field.count; i++) {
        value v = open_value(field, i);
        if (!close_value(field, i, v, width)) return i;
        present[i] = v.if_present & 1;
        memcpy(values + i * width, &v.word, width);
    }
    return field.count;
}

SPECIALIZED size_t decode_varints(field_values field, size_t width, uint8_t *restrict present,
                                  uint8_t *restrict values) {
    for (size_t i = 0; i < field.count; i++) {
        value v = open_value(field, i);
        uint64_t ends = varint_ends(v),
                 zigzag = hudic_avro_join_groups(v.word & (ends ^ (ends - 1)));
        if (UNLIKELY(!ends) || UNLIKELY(width == 4 && zigzag > UINT32_MAX)) return i;
        if (!close_value(field, i, v, varint_size(ends))) return i;
        present[i] = v.if_present & 1;
        int64_t number = hudic_unzigzag(zigzag);
        memcpy(values + i * width, &number, width);
    }
    return field.count;
}

/* Each is a fixed of one to eight bytes, in big-endian two's complement. */
SPECIALIZED size_t decode_decimals(field_values field, size_t size, uint8_t *restrict present,
                                   hudic_int128 *restrict values) {
    for (size_t i = 0; i < field.count; i++) {
        value v = open_value(field, i);
        if (!close_value(field, i, v, size)) return i;
        present[i] = v.if_present & 1;
        values[i] = (int64_t)__builtin_bswap64(v.word) >> (64 - 8 * size);
    }
    return field.count;
}

/* Where text is appended. */
typedef struct {
    uint8_t *values;
    int32_t *offsets; /* from the first new row on */
    size_t size, capacity;
    size_t length_bits; /* of all lengths so far, so that a branch on them is predicted */
} text_sink;

/* It reads and writes up to HUDIC_PADDING bytes, however short the text. */
SPECIALIZED void append_text(text_sink *sink, size_t row, const uint8_t *from, size_t length) {
    _Static_assert(HUDIC_PADDING >= 64, "short text is copied as up to 64 bytes");
    uint8_t *to = sink->values + sink->size;
    sink->length_bits |= length;
    memcpy(to, from, 16);
    if (sink->length_bits >= 16) memcpy(to + 16, from + 16, 16);
    if (sink->length_bits >= 32) memcpy(to + 32, from + 32, 32);
    if (UNLIKELY(length > 64)) memcpy(to + 64, from + 64, length - 64);
    sink->size += length;
    sink->offsets[row + 1] = (int32_t)sink->size;
}

SPECIALIZED size_t decode_text(field_values field, uint8_t *restrict present, hudic_column *out) {
    text_sink sink = {.values = out->values,
                      .offsets = out->offsets + out->length,
                      .size = (size_t)out->offsets[out->length],
                      .capacity =
                          HUDIC_MIN(hudic_capacity(out->values) - HUDIC_PADDING, INT32_MAX)};
    size_t i = 0, length, header;
    for (; field.is_optional && i < field.count &&
           take_short_text(field, i, sink.capacity - sink.size, &length);
         i++)
        append_text(&sink, i, field.datums[i].pos - length, length);
    memset(present, 1, i);
    for (; i < field.count; i++) {
        value v = open_value(field, i);
        if (!text_length(v, &length, &header) || UNLIKELY(length > sink.capacity - sink.size) ||
            !close_value(field, i, v, header + length))
            break;
        present[i] = v.if_present & 1;
        append_text(&sink, i, field.datums[i].pos - length, length);
    }
    return i;
}

SPECIALIZED size_t decode_values(const hudic_avro_node *type, field_values field, uint8_t *present,
                                 hudic_column *out) {
    size_t at = out->length;
    bool is_decimal = type->field.type == HUDIC_TYPE_DECIMAL;
    switch (type->kind) {
    case HUDIC_AVRO_INT: return decode_varints(field, 4, present, out->values + 4 * at);
    case HUDIC_AVRO_LONG: return decode_varints(field, 8, present, out->values + 8 * at);
    case HUDIC_AVRO_FLOAT: return decode_floats(field, 4, present, out->values + 4 * at);
    case HUDIC_AVRO_DOUBLE: return decode_floats(field, 8, present, out->values + 8 * at);
    case HUDIC_AVRO_BYTES: return is_decimal ? 0 : decode_text(field, present, out);
    case HUDIC_AVRO_FIXED:
        if (!is_decimal || !type->size || type->size > 8) return 0;
        return decode_decimals(field, type->size, present, (hudic_int128 *)out->values + at);
    default: return 0;
    }
}

size_t hudic_avro_decode_flat(const hudic_avro_node *field, hudic_cursor *datums, size_t count,
                              uint8_t *present, hudic_column *out) {
    if (!hudic_avro_is_optional(field))
        return decode_values(field, (field_values){datums, count, false, 0}, present, out);
    return decode_values(&field->children[field->main_branch],
                         (field_values){datums, count, true, 2 * (uint64_t)field->main_branch},
                         present, out);
}
