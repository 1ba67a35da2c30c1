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

#define NOT_A_LETTER 64

/* Without branches, since the letters of a bitmap cannot be predicted. */
static uint32_t value_of(uint8_t letter) {
    uint32_t upper = (uint8_t)(letter - 'A'), lower = (uint8_t)(letter - 'a');
    uint32_t digit = (uint8_t)(letter - '0');
    uint32_t from_one = (upper < 26) * (upper + 1) + (lower < 26) * (lower + 27) +
                        (digit < 10) * (digit + 53) + (letter == '+') * 63 + (letter == '/') * 64;
    return (from_one - 1) & (NOT_A_LETTER | 63);
}

bool hudic_base64_decode(hudic_buffer *out, hudic_bytes text) {
    if (text.size % 4) return false;
    size_t letters = text.size;
    while (letters && text.size - letters < 2 && text.data[letters - 1] == '=')
        letters--;
    uint8_t *bytes = hudic_buffer_reserve(out, text.size / 4 * 3);
    if (!bytes) return true; /* the buffer holds the failure */
    uint32_t seen = 0;
    for (size_t at = 0; at < letters; at += 4) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 4; i++) {
            uint32_t value = i < letters ? value_of(text.data[i]) : 0;
            seen |= value;
            group = group << 6 | (value & 63);
        }
        *bytes++ = (uint8_t)(group >> 16);
        *bytes++ = (uint8_t)(group >> 8);
        *bytes++ = (uint8_t)group;
    }
    if (seen & NOT_A_LETTER) return false;
    out->size += letters * 3 / 4;
    return true;
}
