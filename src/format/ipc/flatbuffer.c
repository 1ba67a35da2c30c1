/* Every field of a table gets eight bytes. The format is little-endian, so a reader finds a
 * narrower value at the same place, and no field needs a width or an alignment of its own. */
#include "format/ipc/flatbuffer.h"

#include <string.h>

static void append_zeros(hudic_buffer *out, size_t count) {
    uint8_t *room = hudic_buffer_reserve(out, count);
    if (!room) return;
    memset(room, 0, count);
    out->size += count;
}

/* Pads, so that what follows a further `prefix` bytes is aligned to eight. */
static void align_after(hudic_buffer *out, size_t prefix) {
    append_zeros(out, (0 - (out->size + prefix)) % 8);
}

static void append_u16(hudic_buffer *out, size_t value) {
    hudic_buffer_append(out, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
}

static void point_here(hudic_buffer *out, size_t reference) {
    uint32_t distance = (uint32_t)(out->size - reference);
    if (!out->failed) memcpy(out->data + reference, &distance, sizeof distance);
}

size_t hudic_flat_begin(hudic_buffer *out) {
    append_zeros(out, HUDIC_FLAT_REFERENCE_SIZE);
    return 0;
}

void hudic_flat_end(hudic_buffer *out) {
    align_after(out, 0);
}

size_t hudic_flat_table(hudic_buffer *out, size_t reference, const int64_t *fields, size_t count) {
    size_t vtable_size = 2 * (2 + count);
    align_after(out, vtable_size);
    append_u16(out, vtable_size);
    append_u16(out, hudic_flat_field(0, count));
    for (size_t id = 0; id < count; id++)
        append_u16(out, fields[id] == HUDIC_FLAT_ABSENT ? 0 : hudic_flat_field(0, id));

    size_t table = out->size;
    point_here(out, reference);
    hudic_buffer_append(out, &(uint64_t){vtable_size}, sizeof(uint64_t)); /* back to the vtable */
    hudic_buffer_append(out, fields, count * sizeof *fields);
    return table;
}

size_t hudic_flat_vector(hudic_buffer *out, size_t reference, const void *items, size_t count,
                         size_t item_size) {
    align_after(out, sizeof(uint32_t));
    point_here(out, reference);
    hudic_buffer_append(out, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
    size_t first = out->size;
    if (items)
        hudic_buffer_append(out, items, count * item_size);
    else
        append_zeros(out, count * item_size);
    return first;
}

void hudic_flat_string(hudic_buffer *out, size_t reference, const char *text) {
    hudic_flat_vector(out, reference, text, strlen(text), 1);
    hudic_buffer_append_byte(out, 0);
}
