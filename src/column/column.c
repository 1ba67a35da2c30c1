#include "column/column.h"

#include "platform/cpu.h"

hudic_status hudic_column_init(hudic_context *ctx, const hudic_field *field, hudic_column *out,
                               hudic_error *err) {
    *out = (hudic_column){.field = field};
    if (!field->child_count) return HUDIC_OK;
    out->children = hudic_calloc(ctx, field->child_count, sizeof *out->children);
    hudic_status status = out->children ? HUDIC_OK : hudic_no_memory(ctx, err);
    for (size_t i = 0; status == HUDIC_OK && i < field->child_count; i++)
        status = hudic_column_init(ctx, &field->children[i], &out->children[i], err);
    if (status != HUDIC_OK) hudic_column_release(out);
    return status;
}

hudic_status hudic_batch_init(hudic_context *ctx, const hudic_field *schema, size_t length,
                              hudic_column *out, hudic_error *err) {
    *out = (hudic_column){.field = schema, .length = length};
    out->children = hudic_calloc(ctx, schema->child_count, sizeof *out->children);
    return out->children ? HUDIC_OK : hudic_no_memory(ctx, err);
}

hudic_status hudic_batch_keep(hudic_context *ctx, hudic_column *batch, const uint32_t *rows,
                              size_t count, hudic_error *err) {
    for (size_t i = 0; i < batch->field->child_count; i++)
        if (batch->children[i].field)
            HUDIC_TRY(hudic_column_keep(ctx, &batch->children[i], rows, count, err));
    batch->length = count;
    return HUDIC_OK;
}

void hudic_column_release(hudic_column *column) {
    for (size_t i = 0; column->children && i < column->field->child_count; i++)
        hudic_column_release(&column->children[i]);
    hudic_free(column->children);
    hudic_free(column->valid);
    hudic_free(column->values);
    hudic_free(column->offsets);
    *column = (hudic_column){0};
}

hudic_status hudic_column_share(hudic_context *ctx, const hudic_column *column, hudic_column *out,
                                hudic_error *err) {
    *out = (hudic_column){.field = column->field,
                          .length = column->length,
                          .valid = hudic_retain(column->valid),
                          .values = hudic_retain(column->values),
                          .offsets = hudic_retain(column->offsets)};
    if (!column->children) return HUDIC_OK;
    size_t count = column->field->child_count;
    out->children = hudic_calloc(ctx, count, sizeof *out->children);
    hudic_status status = out->children ? HUDIC_OK : hudic_no_memory(ctx, err);
    for (size_t i = 0; status == HUDIC_OK && i < count; i++)
        status = hudic_column_share(ctx, &column->children[i], &out->children[i], err);
    if (status != HUDIC_OK) hudic_column_release(out);
    return status;
}

static bool make_room(hudic_context *ctx, uint8_t **buffer, size_t size) {
    return HUDIC_RESERVE(ctx, *buffer, size + HUDIC_PADDING);
}

static hudic_status too_large(const char *what, hudic_error *err) {
    return HUDIC_FAIL(err, HUDIC_TOO_LARGE, "a column has more than the limit of %s in one batch",
                      what);
}

hudic_status hudic_column_reserve(hudic_context *ctx, hudic_column *column, size_t rows,
                                  hudic_error *err) {
    if (rows > INT32_MAX - column->length) return too_large("2^31 values", err);
    hudic_type type = column->field->type;
    size_t length = column->length, total = length + rows, width = hudic_type_width(type);
    if (column->valid) {
        if (!make_room(ctx, &column->valid, total)) return hudic_no_memory(ctx, err);
        memset(column->valid + length, 1, rows);
    }
    if (width && !make_room(ctx, &column->values, total * width)) return hudic_no_memory(ctx, err);
    if (!hudic_type_is_bytes(type) && !hudic_type_is_list(type)) return HUDIC_OK;
    bool is_new = !column->offsets;
    if (!HUDIC_RESERVE(ctx, column->offsets, total + 1 + HUDIC_PADDING / sizeof(int32_t)))
        return hudic_no_memory(ctx, err);
    if (is_new) column->offsets[0] = 0;
    return hudic_type_is_bytes(type) ? hudic_column_reserve_bytes(ctx, column, 0, err) : HUDIC_OK;
}

hudic_status hudic_column_reserve_bytes(hudic_context *ctx, hudic_column *column, size_t total,
                                        hudic_error *err) {
    if (total > INT32_MAX) return too_large("2 GiB", err);
    return make_room(ctx, &column->values, total) ? HUDIC_OK : hudic_no_memory(ctx, err);
}

hudic_status hudic_column_allow_nulls(hudic_context *ctx, hudic_column *column, size_t rows,
                                      hudic_error *err) {
    if (column->valid) return HUDIC_OK;
    if (rows > INT32_MAX - column->length) return too_large("2^31 values", err);
    if (!make_room(ctx, &column->valid, column->length + rows)) return hudic_no_memory(ctx, err);
    memset(column->valid, 1, column->length + rows);
    return HUDIC_OK;
}

hudic_status hudic_column_append_nulls(hudic_context *ctx, hudic_column *column, size_t count,
                                       hudic_error *err) {
    HUDIC_TRY(hudic_column_reserve(ctx, column, count, err));
    if (!count) return HUDIC_OK;
    HUDIC_TRY(hudic_column_allow_nulls(ctx, column, count, err));
    size_t length = column->length, width = hudic_type_width(column->field->type);
    memset(column->valid + length, 0, count);
    if (width) memset(column->values + length * width, 0, count * width);
    for (size_t i = 1; column->offsets && i <= count; i++)
        column->offsets[length + i] = column->offsets[length];
    if (column->field->type == HUDIC_TYPE_STRUCT)
        for (size_t i = 0; i < column->field->child_count; i++)
            HUDIC_TRY(hudic_column_append_nulls(ctx, &column->children[i], count, err));
    column->length += count;
    return HUDIC_OK;
}

hudic_status hudic_column_append_value(hudic_context *ctx, hudic_column *column, const void *value,
                                       size_t size, hudic_error *err) {
    HUDIC_TRY(hudic_column_reserve(ctx, column, 1, err));
    size_t start = column->length * size;
    if (column->offsets) {
        start = (size_t)column->offsets[column->length];
        HUDIC_TRY(hudic_column_reserve_bytes(ctx, column, start + size, err));
        column->offsets[column->length + 1] = (int32_t)(start + size);
    }
    if (size) memcpy(column->values + start, value, size);
    column->length++;
    return HUDIC_OK;
}

size_t hudic_column_size(const hudic_column *column) {
    size_t size = column->length * (hudic_type_width(column->field->type) + !!column->valid);
    if (column->offsets) size += column->length * sizeof(int32_t);
    if (column->offsets && !column->children) size += (size_t)column->offsets[column->length];
    for (size_t i = 0; column->children && i < column->field->child_count; i++)
        size += column->children[i].field ? hudic_column_size(&column->children[i]) : 0;
    return size;
}

typedef uint32_t four_rows __attribute__((vector_size(16)));

/* Writes `first` plus the place of each of eight bits that is set, and returns how many. It has no
 * branch, which would be mispredicted, and may write up to eight rows. */
static inline size_t list_bits(unsigned bits, size_t first, uint32_t *rows) {
    static const four_rows places[16] = {
        {0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    four_rows low = places[bits & 15] + (uint32_t)first;
    four_rows high = places[bits >> 4] + ((uint32_t)first + 4);
    memcpy(rows, &low, sizeof low);
    memcpy(rows + counts[bits & 15], &high, sizeof high);
    return (size_t)counts[bits & 15] + counts[bits >> 4];
}

/* A bit for each byte that is not 0. */
static inline unsigned nonzero_bits(uint64_t bytes) {
    const uint64_t low = 0x7f7f7f7f7f7f7f7f;
    return (unsigned)(((((bytes & low) + low) | bytes) & ~low) * 0x0002040810204081 >> 56);
}

size_t hudic_marked_rows(const uint8_t *marks, size_t count, uint32_t *rows) {
    size_t found = 0, row = 0;
    for (; row + 8 <= count; row += 8)
        found += list_bits(nonzero_bits(hudic_load_le64(marks + row)), row, rows + found);
    for (; row < count; row++)
        if (marks[row]) rows[found++] = (uint32_t)row;
    return found;
}

size_t hudic_unequal_rows(const uint32_t *values, size_t count, uint32_t value, uint32_t *rows) {
    size_t found = 0, row = 0;
    for (; row + 8 <= count; row += 8)
        found += list_bits(hudic_equal_bits(values + row, value) ^ 0xff, row, rows + found);
    for (; row < count; row++)
        if (values[row] != value) rows[found++] = (uint32_t)row;
    return found;
}

size_t hudic_keep_marked(uint32_t *rows, size_t count, const uint8_t *marks) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        rows[kept] = rows[i];
        kept += marks[i];
    }
    return kept;
}
