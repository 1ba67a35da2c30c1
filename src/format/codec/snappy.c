#include "format/codec/snappy.h"

#include "base/buffer.h"
#include "format/codec/match.h"

enum { LITERAL, COPY_1, COPY_2, COPY_4 };

/* What one step may read, or write: two elements of up to 64 bytes, and their tags. */
#define STEP_ROOM 136

/* Up to 64 bytes, from at least 16 behind or from other memory. It may write as many.
 * It loads no more than it must, since each load may have to wait for recent stores. */
static inline void copy_short(uint8_t *to, const uint8_t *from, size_t length) {
    hudic_move_16(to, from);
    if (__builtin_expect(length <= 16, 1)) return;
    hudic_move_16(to + 16, from + 16);
    if (__builtin_expect(length <= 32, 1)) return;
    hudic_move_16(to + 32, from + 32);
    hudic_move_16(to + 48, from + 48);
}

/* One element of any kind, with nothing read beyond the input. */
static bool expand_one(hudic_cursor *in, uint8_t *out, size_t size, size_t *made) {
    unsigned tag = *in->pos++, kind = tag & 3;
    size_t length = (tag >> 2) + 1;
    size_t extra = kind == COPY_4 ? 4 : kind != LITERAL ? kind : length > 60 ? length - 60 : 0;
    const uint8_t *bytes;
    size_t number = 0;
    if (!hudic_cursor_take(in, extra, 1, &bytes)) return false;
    for (size_t i = 0; i < extra; i++)
        number |= (size_t)bytes[i] << 8 * i;
    if (kind == LITERAL) {
        if (extra) length = number + 1;
        if (length > size - *made || !hudic_cursor_take(in, length, 1, &bytes)) return false;
        memcpy(out + *made, bytes, length);
    } else {
        size_t distance = kind == COPY_1 ? (tag >> 5) << 8 | number : number;
        if (kind == COPY_1) length = (tag >> 2 & 7) + 4;
        if (distance - 1 >= *made || length > size - *made) return false;
        hudic_copy_match(out + *made, distance, length);
    }
    *made += length;
    return true;
}

/* What a tag says of a match. For any other element the distance comes out as 0. */
typedef struct {
    uint8_t length;
    uint16_t distance_mask; /* for the bytes after the tag */
    uint16_t distance;      /* to add to those */
    uint16_t unused;        /* so that the size is a power of two */
} match_tag;

#define FOUR_TAGS(n)                                                                               \
    {0}, {((n)&7) + 4, 0xff, (n) >> 3 << 8, 0}, {(n) + 1, 0xffff, 0, 0}, {                         \
        0                                                                                          \
    }
#define SIXTEEN_TAGS(n) FOUR_TAGS(n), FOUR_TAGS((n) + 1), FOUR_TAGS((n) + 2), FOUR_TAGS((n) + 3)
#define SIXTY_FOUR_TAGS(n)                                                                         \
    SIXTEEN_TAGS(n), SIXTEEN_TAGS((n) + 4), SIXTEEN_TAGS((n) + 8), SIXTEEN_TAGS((n) + 12)

static const match_tag match_tags[256] = {SIXTY_FOUR_TAGS(0), SIXTY_FOUR_TAGS(16),
                                          SIXTY_FOUR_TAGS(32), SIXTY_FOUR_TAGS(48)};

/* Takes a short literal, if there is one, and then a short match, without a branch between the
 * kinds, which could not be predicted. It stops at any other element, and near either end. */
static void expand_pairs(hudic_cursor *in, uint8_t *out, size_t size, size_t *made) {
    if (hudic_cursor_left(in) <= STEP_ROOM || size <= STEP_ROOM) return;
    const uint8_t *pos = in->pos, *last_pos = in->end - STEP_ROOM;
    size_t at = *made;
    while (pos < last_pos && at < size - STEP_ROOM) {
        size_t tag = *pos, if_literal = ((tag & 3) - 1) >> 2;
        size_t literal = ((tag >> 2) + 1) & if_literal;
        if (__builtin_expect(literal > 60, 0)) break;
        copy_short(out + at, pos + 1, literal);
        pos += ((tag >> 2) + 2) & if_literal;
        at += literal;

        const match_tag *match = &match_tags[*pos];
        size_t length = match->length;
        size_t distance = (hudic_load_le32(pos + 1) & match->distance_mask) + match->distance;
        if (__builtin_expect(distance - 1 >= at, 0)) break;
        if (__builtin_expect(distance < 16 && distance < length, 0)) break;
        pos += 1 + (*pos & 3);
        copy_short(out + at, out + at - distance, length);
        at += length;
    }
    in->pos = pos;
    *made = at;
}

bool hudic_snappy_decompress(hudic_bytes bytes, uint8_t *out, size_t size) {
    hudic_cursor in = {bytes.data, bytes.data + bytes.size};
    uint64_t claimed;
    size_t made = 0;
    if (!hudic_cursor_varint(&in, &claimed) || claimed != size) return false;
    while (in.pos < in.end) {
        expand_pairs(&in, out, size, &made);
        if (!expand_one(&in, out, size, &made)) return false;
    }
    return made == size;
}
