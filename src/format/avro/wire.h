/* Avro's binary encoding, for cursors that HUDIC_PADDING readable bytes follow: these read first
 * and check the bounds afterwards. After a false the cursor is of no use. */
#ifndef HUDIC_FORMAT_AVRO_WIRE_H
#define HUDIC_FORMAT_AVRO_WIRE_H

#include "column/column.h"

/* Joins the low seven bits of eight bytes. */
static inline uint64_t hudic_avro_join_groups(uint64_t word) {
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

/* A varint, still in zigzag form. */
static HUDIC_ALWAYS_INLINE bool hudic_avro_take_varint(hudic_cursor *c, uint64_t *out) {
    const uint8_t *pos = c->pos;
    if (__builtin_expect(pos[0] < 0x80, 1)) {
        *out = pos[0];
        return ++c->pos <= c->end;
    }
    uint64_t word = hudic_load_le64(pos);
    uint64_t last_bytes = ~word & 0x8080808080808080;
    if (last_bytes) {
        *out = hudic_avro_join_groups(word & (last_bytes ^ (last_bytes - 1)));
        c->pos += __builtin_ctzll(last_bytes) / 8 + 1;
        return c->pos <= c->end;
    }
    bool has_tenth = pos[8] >= 0x80;
    uint64_t tenth = has_tenth ? pos[9] : 0;
    *out = hudic_avro_join_groups(word) | (uint64_t)(pos[8] & 0x7f) << 56 | tenth << 63;
    c->pos += 9 + has_tenth;
    return tenth <= 1 && c->pos <= c->end;
}

/* A length, branch or symbol: a number that is not negative. */
static HUDIC_ALWAYS_INLINE bool hudic_avro_take_index(hudic_cursor *c, uint64_t *out) {
    bool ok = hudic_avro_take_varint(c, out) && !(*out & 1);
    *out >>= 1;
    return ok;
}

static inline bool hudic_avro_advance(hudic_cursor *c, uint64_t size) {
    if (size > hudic_cursor_left(c)) return false;
    c->pos += size;
    return true;
}

/* Bytes or a string. */
static HUDIC_ALWAYS_INLINE bool hudic_avro_take_bytes(hudic_cursor *c, hudic_bytes *out) {
    uint64_t size;
    if (!hudic_avro_take_index(c, &size)) return false;
    *out = (hudic_bytes){c->pos, size};
    return hudic_avro_advance(c, size);
}

/* The number of items in the next block of an array or map; 0 ends it. A negative count is
 * followed by the block's size, which is not needed. */
static inline bool hudic_avro_take_count(hudic_cursor *c, uint64_t *out) {
    uint64_t zigzag, size;
    if (!hudic_avro_take_varint(c, &zigzag)) return false;
    *out = (zigzag >> 1) + (zigzag & 1);
    return !(zigzag & 1) || hudic_avro_take_index(c, &size);
}

/* A decimal's digits, in big-endian two's complement. False if there are none or too many. */
static inline bool hudic_avro_unscaled(hudic_bytes bytes, hudic_int128 *out) {
    if (bytes.size == 0) return false;
    if (bytes.size <= 8) {
        *out = (int64_t)hudic_load_be64(bytes.data) >> (64 - 8 * bytes.size);
        return true;
    }
    for (; bytes.size > 16; bytes.data++, bytes.size--)
        if (bytes.data[0] != (bytes.data[1] & 0x80 ? 0xff : 0)) return false;
    hudic_uint128 bits =
        (hudic_uint128)hudic_load_be64(bytes.data) << 64 | hudic_load_be64(bytes.data + 8);
    *out = (hudic_int128)bits >> (128 - 8 * bytes.size);
    return true;
}

#endif
