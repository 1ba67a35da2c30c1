#include "storage/url.h"

static bool is_letter(int c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

static int hex_value(int c) {
    if (is_digit(c)) return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

size_t hudic_url_scheme_size(const char *location) {
    if (!is_letter(location[0])) return 0;
    const char *end = location;
    while (is_letter(*end) || is_digit(*end) || *end == '+' || *end == '-' || *end == '.')
        end++;
    return hudic_text_starts_with(end, "://") ? (size_t)(end - location) : 0;
}

void hudic_url_decode(hudic_buffer *out, hudic_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == '%' && text.size - i > 2) {
            int high = hex_value(text.data[i + 1]), low = hex_value(text.data[i + 2]);
            if (high >= 0 && low >= 0 && high + low > 0) {
                byte = (uint8_t)(high * 16 + low);
                i += 2;
            }
        }
        hudic_buffer_append_byte(out, byte);
    }
}
