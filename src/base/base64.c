#include "base/text.h"

void hudic_base64_encode(hudic_buffer *out, hudic_bytes bytes) {
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = (bytes.size + 2) / 3 * 4;
    uint8_t *text = hudic_buffer_reserve(out, size);
    if (!text) return;
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t left = bytes.size - at;
        uint32_t group = (uint32_t)bytes.data[at] << 16;
        if (left > 1) group |= (uint32_t)bytes.data[at + 1] << 8;
        if (left > 2) group |= bytes.data[at + 2];
        *text++ = letters[group >> 18];
        *text++ = letters[group >> 12 & 63];
        *text++ = left > 1 ? letters[group >> 6 & 63] : '=';
        *text++ = left > 2 ? letters[group & 63] : '=';
    }
    out->size += size;
}

/* Each letter's value plus one, so that 0 marks what is not a letter. */
#define RUN_2(letter, value) [letter] = (value) + 1, [(letter) + 1] = (value) + 2
#define RUN_8(letter, value)                                                                       \
    RUN_2(letter, value), RUN_2((letter) + 2, (value) + 2), RUN_2((letter) + 4, (value) + 4),      \
        RUN_2((letter) + 6, (value) + 6)
#define RUN_26(letter, value)                                                                      \
    RUN_8(letter, value), RUN_8((letter) + 8, (value) + 8), RUN_8((letter) + 16, (value) + 16),    \
        RUN_2((letter) + 24, (value) + 24)
static const uint8_t values_from_one[256] = {RUN_26('A', 0), RUN_26('a', 26), RUN_8('0', 52),
                                             RUN_2('8', 60), ['+'] = 63,      ['/'] = 64};

/* Writes three bytes and a spare one. Bits above the lowest 24 of the result mark a bad letter. */
static uint32_t decode_group(const uint8_t *letters, uint8_t *bytes) {
    uint32_t group = 0;
    for (int i = 0; i < 4; i++)
        group |= (values_from_one[letters[i]] - 1U) << (18 - 6 * i);
    uint32_t stored = __builtin_bswap32(group << 8);
    memcpy(bytes, &stored, sizeof stored);
    return group;
}

bool hudic_base64_decode(hudic_buffer *out, hudic_bytes text) {
    if (text.size % 4) return false;
    if (!text.size) return true;
    size_t size = text.size / 4 * 3;
    uint8_t *bytes = hudic_buffer_reserve(out, size), last[4];
    if (!bytes) return true; /* the buffer holds the failure */
    memcpy(last, text.data + text.size - 4, sizeof last);
    for (int i = 3; i >= 2 && last[i] == '='; i--, size--)
        last[i] = 'A';
    uint32_t seen = 0;
    for (size_t at = 0; at + 4 < text.size; at += 4, bytes += 3)
        seen |= decode_group(text.data + at, bytes);
    if ((seen | decode_group(last, bytes)) >> 24) return false;
    out->size += size;
    return true;
}
