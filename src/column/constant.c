#include "column/constant.h"

bool hudic_column_is_constant(const hudic_column *column, size_t width) {
    size_t count = column->length;
    if (!count || (!width && (!column->offsets || column->children))) return false;
    size_t size = width ? width : (size_t)column->offsets[1];
    if (!width && (size_t)column->offsets[count] != size * count) return false;
    if (size && memcmp(column->values, column->values + size, size * (count - 1)) != 0)
        return false;
    uint32_t uneven = 0;
    for (size_t row = 1; !width && row < count; row++)
        uneven |= (uint32_t)(column->offsets[row + 1] - column->offsets[row]) ^ (uint32_t)size;
    return !uneven;
}

/* Each copy doubles what there is. */
static void fill(hudic_bytes value, size_t count, uint8_t *to) {
    memcpy(to, value.data, value.size);
    for (size_t done = value.size, total = value.size * count; done < total; done *= 2)
        memcpy(to + done, to, HUDIC_MIN(done, total - done));
}

void hudic_column_repeat(hudic_column *column, hudic_bytes value, size_t count) {
    size_t start = column->length * value.size;
    if (column->offsets) {
        int32_t *offsets = column->offsets + column->length, end = offsets[0];
        start = (size_t)end;
        for (size_t i = 1; i <= count; i++)
            offsets[i] = end += (int32_t)value.size;
    }
    if (value.size && count) fill(value, count, column->values + start);
    column->length += count;
}
