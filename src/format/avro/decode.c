/* Decodes Avro datums into columns. One node is decoded across a chunk of datums before the next is
 * begun, so a type is looked at once a chunk, and the steps of each inner loop do not wait for each
 * other. */
#include <inttypes.h>

#include "format/avro/flat.h"
#include "format/avro/wire.h"

/* Few enough that a chunk of typical records stays in the first-level cache. */
#define CHUNK 128
/* Nothing but this bounds a count of items that take no bytes. */
#define MAX_EMPTY_ITEMS 4096

/* Cursors at up to CHUNK values. Where `present` is 0 there is none, and the row is null. */
typedef struct {
    hudic_cursor *at;
    const uint8_t *present;
    size_t count;
} chunk;

typedef struct {
    hudic_context *ctx;
    hudic_error *err;
} decoder;

static hudic_status decode(const decoder *d, const hudic_avro_node *node, chunk rows,
                           hudic_column *out);

static hudic_status check(const decoder *d, bool is_valid) {
    if (is_valid) return HUDIC_OK;
    return HUDIC_FAIL(d->err, HUDIC_CORRUPT, "an Avro value is cut short or does not fit its type");
}

static hudic_status check_item_count(const decoder *d, size_t count) {
    if (count <= INT32_MAX) return HUDIC_OK;
    return HUDIC_FAIL(d->err, HUDIC_TOO_LARGE, "lists pass the limit of %d items in a batch",
                      INT32_MAX);
}

static bool skip_value(const hudic_avro_node *node, hudic_cursor *c);

static bool skip_array(const hudic_avro_node *item, hudic_cursor *c) {
    for (uint64_t count; hudic_avro_take_count(c, &count);) {
        if (count == 0) return true;
        const uint8_t *items;
        if (item->size == HUDIC_AVRO_VARIABLE) {
            for (; count > 0; count--)
                if (!skip_value(item, c)) return false;
        } else if (item->size > 0 && !hudic_cursor_take(c, count, item->size, &items)) {
            return false;
        }
    }
    return false;
}

static bool skip_value(const hudic_avro_node *node, hudic_cursor *c) {
    uint64_t number;
    hudic_bytes bytes;
    if (node->kind == HUDIC_AVRO_UNION) {
        if (!hudic_avro_take_index(c, &number) || number >= node->count) return false;
        node = &node->children[number];
    }
    if (node->size != HUDIC_AVRO_VARIABLE) return hudic_avro_advance(c, node->size);
    switch (node->kind) {
    case HUDIC_AVRO_BYTES: return hudic_avro_take_bytes(c, &bytes);
    case HUDIC_AVRO_ARRAY: return skip_array(node->children, c);
    case HUDIC_AVRO_RECORD:
        for (size_t i = 0; i < node->count; i++)
            if (!skip_value(&node->children[i], c)) return false;
        return true;
    default: return hudic_avro_take_varint(c, &number);
    }
}

/* Reads the branches of an optional node, and marks the rows that hold a value. */
static bool take_presence(const hudic_avro_node *node, chunk rows, uint8_t *restrict present) {
    uint8_t null_tag = (uint8_t)(2 * node->null_branch);
    for (size_t i = 0; i < rows.count; i++) {
        present[i] = 0;
        if (!rows.present[i]) continue;
        hudic_cursor *c = &rows.at[i];
        uint8_t tag = *c->pos;
        if (++c->pos > c->end || (tag & ~2)) return false;
        present[i] = tag != null_tag;
    }
    return true;
}

static bool skip_rows(const hudic_avro_node *node, chunk rows) {
    uint8_t present[CHUNK];
    if (hudic_avro_is_optional(node)) {
        if (!take_presence(node, rows, present)) return false;
        node = &node->children[node->main_branch];
        rows.present = present;
    }
    uint64_t size = node->size;
    hudic_bytes bytes;
    if (size != HUDIC_AVRO_VARIABLE) {
        for (size_t i = 0; i < rows.count; i++)
            if (rows.present[i] && !hudic_avro_advance(&rows.at[i], size)) return false;
    } else if (node->kind == HUDIC_AVRO_BYTES) {
        for (size_t i = 0; i < rows.count; i++)
            if (rows.present[i] && !hudic_avro_take_bytes(&rows.at[i], &bytes)) return false;
    } else {
        for (size_t i = 0; i < rows.count; i++)
            if (rows.present[i] && !skip_value(node, &rows.at[i])) return false;
    }
    return true;
}

static bool decode_booleans(chunk rows, uint8_t *restrict values) {
    for (size_t i = 0; i < rows.count; i++) {
        values[i] = rows.present[i] ? *rows.at[i].pos++ : 0;
        if (values[i] > 1 || rows.at[i].pos > rows.at[i].end) return false;
    }
    return true;
}

static bool decode_ints(chunk rows, int32_t *restrict values) {
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t zigzag = 0;
        if (rows.present[i] && !hudic_avro_take_varint(&rows.at[i], &zigzag)) return false;
        if (zigzag > UINT32_MAX) return false;
        values[i] = (int32_t)hudic_unzigzag(zigzag);
    }
    return true;
}

static bool decode_longs(chunk rows, int64_t *restrict values) {
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t zigzag = 0;
        if (rows.present[i] && !hudic_avro_take_varint(&rows.at[i], &zigzag)) return false;
        values[i] = hudic_unzigzag(zigzag);
    }
    return true;
}

/* Inlined, so that `width` is a constant. */
static inline bool decode_floats(chunk rows, size_t width, uint8_t *restrict values) {
    for (size_t i = 0; i < rows.count; i++) {
        hudic_cursor *c = &rows.at[i];
        uint64_t bits = rows.present[i] ? hudic_load_le64(c->pos) : 0;
        c->pos += rows.present[i] * width;
        if (c->pos > c->end) return false;
        memcpy(values + i * width, &bits, width);
    }
    return true;
}

static inline bool take_bytes_or_fixed(uint64_t size, hudic_cursor *c, hudic_bytes *out) {
    if (size == HUDIC_AVRO_VARIABLE) return hudic_avro_take_bytes(c, out);
    *out = (hudic_bytes){c->pos, size};
    return hudic_avro_advance(c, size);
}

static bool decode_decimals(uint64_t size, chunk rows, hudic_int128 *restrict values) {
    for (size_t i = 0; i < rows.count; i++) {
        hudic_bytes bytes;
        values[i] = 0;
        if (!rows.present[i]) continue;
        if (!take_bytes_or_fixed(size, &rows.at[i], &bytes) ||
            !hudic_avro_unscaled(bytes, &values[i]))
            return false;
    }
    return true;
}

static hudic_status decode_bytes(const decoder *d, uint64_t size, chunk rows, hudic_column *out) {
    int32_t *restrict offsets = out->offsets + out->length;
    size_t total = (size_t)offsets[0];
    for (size_t i = 0; i < rows.count; i++) {
        hudic_bytes bytes = {0};
        if (rows.present[i] && !take_bytes_or_fixed(size, &rows.at[i], &bytes))
            return check(d, false);
        total += bytes.size;
        offsets[i + 1] = (int32_t)total;
    }
    HUDIC_TRY(hudic_column_reserve_bytes(d->ctx, out, total, d->err));
    uint8_t *restrict values = out->values;
    enum { STEP = HUDIC_PADDING / 2 };
    for (size_t i = 0; i < rows.count; i++) {
        size_t length = (size_t)(offsets[i + 1] - offsets[i]);
        const uint8_t *from = rows.at[i].pos - length;
        uint8_t *to = values + offsets[i];
        memcpy(to, from, STEP);
        if (length <= STEP) continue;
        memcpy(to + STEP, from + STEP, STEP);
        if (length > HUDIC_PADDING)
            memcpy(to + HUDIC_PADDING, from + HUDIC_PADDING, length - HUDIC_PADDING);
    }
    return HUDIC_OK;
}

/* A vector is a fixed that holds its elements in little-endian order. */
static hudic_status decode_vectors(const decoder *d, const hudic_avro_node *node, chunk rows,
                                   hudic_column *out) {
    hudic_column *elements = out->children;
    size_t dimension = (size_t)node->field.dimension, count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.present[i]) HUDIC_TRY(check(d, hudic_avro_advance(&rows.at[i], node->size)));
        count += rows.present[i] * dimension;
        out->offsets[out->length + i + 1] = (int32_t)(elements->length + count);
    }
    HUDIC_TRY(check_item_count(d, elements->length + count));
    HUDIC_TRY(hudic_column_reserve(d->ctx, elements, count, d->err));
    for (size_t i = 0; i < rows.count; i++) {
        if (!rows.present[i]) continue;
        memcpy(elements->values + elements->length * hudic_type_width(elements->field->type),
               rows.at[i].pos - node->size, node->size);
        elements->length += dimension;
    }
    return HUDIC_OK;
}

static hudic_status decode_symbols(const decoder *d, const hudic_avro_node *node, chunk rows,
                                   hudic_column *out) {
    int32_t *offsets = out->offsets + out->length;
    size_t total = (size_t)offsets[0];
    uint32_t chosen[CHUNK];
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t index = 0;
        if (rows.present[i]) {
            HUDIC_TRY(check(d, hudic_avro_take_index(&rows.at[i], &index) && index < node->count));
            total += node->symbols[index].size;
        }
        chosen[i] = (uint32_t)index;
        offsets[i + 1] = (int32_t)total;
    }
    HUDIC_TRY(hudic_column_reserve_bytes(d->ctx, out, total, d->err));
    for (size_t i = 0; i < rows.count; i++) {
        if (!rows.present[i]) continue;
        hudic_bytes symbol = node->symbols[chosen[i]];
        memcpy(out->values + offsets[i], symbol.data, symbol.size);
    }
    return HUDIC_OK;
}

/* Values that lie end to end are found by skipping them, and decoded a chunk at a time. */
typedef struct {
    const hudic_avro_node *node;
    hudic_column *out;
    hudic_cursor at[CHUNK];
    size_t count;
} item_queue;

static hudic_status flush_items(const decoder *d, item_queue *queue) {
    uint8_t present[CHUNK];
    memset(present, 1, sizeof present);
    chunk rows = {queue->at, present, queue->count};
    queue->count = 0;
    return decode(d, queue->node, rows, queue->out);
}

static hudic_status queue_items(const decoder *d, item_queue *queue, hudic_cursor *in,
                                uint64_t count) {
    if (queue->node->size == 0 && count > MAX_EMPTY_ITEMS)
        return HUDIC_FAIL(d->err, HUDIC_TOO_LARGE,
                          "a run of %" PRIu64 " empty Avro values passes the limit of %d", count,
                          MAX_EMPTY_ITEMS);
    for (; count > 0; count--) {
        queue->at[queue->count++] = *in;
        HUDIC_TRY(check(d, skip_value(queue->node, in)));
        if (queue->count == CHUNK) HUDIC_TRY(flush_items(d, queue));
    }
    return HUDIC_OK;
}

static hudic_status decode_arrays(const decoder *d, const hudic_avro_node *node, chunk rows,
                                  hudic_column *out) {
    item_queue queue = {.node = node->children, .out = out->children};
    for (size_t i = 0; i < rows.count; i++) {
        for (uint64_t count = rows.present[i]; count > 0;) {
            HUDIC_TRY(check(d, hudic_avro_take_count(&rows.at[i], &count)));
            HUDIC_TRY(queue_items(d, &queue, &rows.at[i], count));
            HUDIC_TRY(check_item_count(d, queue.out->length + queue.count));
        }
        out->offsets[out->length + i + 1] = (int32_t)(queue.out->length + queue.count);
    }
    return flush_items(d, &queue);
}

static hudic_status decode_records(const decoder *d, const hudic_avro_node *node, chunk rows,
                                   hudic_column *out) {
    hudic_column *member = out->children;
    for (size_t i = 0; i < node->count; i++) {
        const hudic_avro_node *child = &node->children[i];
        HUDIC_TRY(child->ignored ? check(d, skip_rows(child, rows))
                                 : decode(d, child, rows, member++));
    }
    return HUDIC_OK;
}

static hudic_status mark_nulls(const decoder *d, chunk rows, hudic_column *out) {
    if (!memchr(rows.present, 0, rows.count)) return HUDIC_OK;
    HUDIC_TRY(hudic_column_allow_nulls(d->ctx, out, rows.count, d->err));
    memcpy(out->valid + out->length, rows.present, rows.count);
    return HUDIC_OK;
}

/* Makes room for the rows, and marks those that are null. */
static hudic_status begin_rows(const decoder *d, chunk rows, hudic_column *out) {
    HUDIC_TRY(hudic_column_reserve(d->ctx, out, rows.count, d->err));
    return mark_nulls(d, rows, out);
}

static bool decode_widened_floats(const hudic_avro_node *node, const uint32_t *branches, chunk rows,
                                  double *values) {
    for (size_t i = 0; i < rows.count; i++) {
        values[i] = 0;
        if (!rows.present[i]) continue;
        float narrow;
        memcpy(&narrow, rows.at[i].pos, sizeof narrow);
        memcpy(&values[i], rows.at[i].pos, sizeof values[i]);
        if (branches[i] != node->main_branch) values[i] = narrow;
        if (!hudic_avro_advance(&rows.at[i], node->children[branches[i]].size)) return false;
    }
    return true;
}

static hudic_status decode_members(const decoder *d, const hudic_avro_node *node,
                                   const uint32_t *branches, chunk rows, hudic_column *out) {
    uint8_t chosen[CHUNK];
    hudic_column *member = out->children;
    rows.present = chosen;
    for (size_t branch = 0; branch < node->count; branch++) {
        if (branch == node->null_branch) continue;
        for (size_t i = 0; i < rows.count; i++)
            chosen[i] = branches[i] == branch;
        const hudic_avro_node *child = &node->children[branch];
        HUDIC_TRY(child->ignored ? check(d, skip_rows(child, rows))
                                 : decode(d, child, rows, member++));
    }
    return HUDIC_OK;
}

static hudic_status decode_unions(const decoder *d, const hudic_avro_node *node, chunk rows,
                                  hudic_column *out) {
    uint8_t present[CHUNK];
    uint32_t branches[CHUNK];
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t branch = node->null_branch;
        if (rows.present[i])
            HUDIC_TRY(
                check(d, hudic_avro_take_index(&rows.at[i], &branch) && branch < node->count));
        branches[i] = (uint32_t)branch;
        present[i] = branch != node->null_branch;
    }
    rows.present = present;
    bool has_members = node->main_branch == HUDIC_AVRO_NO_BRANCH;
    /* An int is laid out as a long is, but a float is not as a double is. */
    if (!has_members && node->field.type != HUDIC_TYPE_FLOAT64)
        return decode(d, &node->children[node->main_branch], rows, out);
    HUDIC_TRY(begin_rows(d, rows, out));
    HUDIC_TRY(has_members ? decode_members(d, node, branches, rows, out)
                          : check(d, decode_widened_floats(node, branches, rows,
                                                           (double *)out->values + out->length)));
    out->length += rows.count;
    return HUDIC_OK;
}

/* Fills the room that begin_rows() made. */
static hudic_status decode_values(const decoder *d, const hudic_avro_node *node, chunk rows,
                                  hudic_column *out) {
    size_t at = out->length;
    switch (node->kind) {
    case HUDIC_AVRO_BOOLEAN: return check(d, decode_booleans(rows, out->values + at));
    case HUDIC_AVRO_INT: return check(d, decode_ints(rows, (int32_t *)out->values + at));
    case HUDIC_AVRO_LONG: return check(d, decode_longs(rows, (int64_t *)out->values + at));
    case HUDIC_AVRO_FLOAT: return check(d, decode_floats(rows, 4, out->values + 4 * at));
    case HUDIC_AVRO_DOUBLE: return check(d, decode_floats(rows, 8, out->values + 8 * at));
    case HUDIC_AVRO_ENUM: return decode_symbols(d, node, rows, out);
    case HUDIC_AVRO_ARRAY: return decode_arrays(d, node, rows, out);
    case HUDIC_AVRO_RECORD: return decode_records(d, node, rows, out);
    default:
        if (node->field.dimension) return decode_vectors(d, node, rows, out);
        if (node->field.type != HUDIC_TYPE_DECIMAL) return decode_bytes(d, node->size, rows, out);
        return check(d, decode_decimals(node->size, rows, (hudic_int128 *)out->values + at));
    }
}

static hudic_status decode(const decoder *d, const hudic_avro_node *node, chunk rows,
                           hudic_column *out) {
    uint8_t present[CHUNK];
    if (rows.count == 0) return HUDIC_OK;
    if (hudic_avro_is_optional(node)) {
        HUDIC_TRY(check(d, take_presence(node, rows, present)));
        node = &node->children[node->main_branch];
        rows.present = present;
    }
    if (node->kind == HUDIC_AVRO_UNION) return decode_unions(d, node, rows, out);
    if (node->kind == HUDIC_AVRO_NULL)
        return hudic_column_append_nulls(d->ctx, out, rows.count, d->err);
    HUDIC_TRY(begin_rows(d, rows, out));
    HUDIC_TRY(decode_values(d, node, rows, out));
    out->length += rows.count;
    return HUDIC_OK;
}

hudic_status hudic_avro_decode_run(hudic_context *ctx, const hudic_avro_node *node,
                                   hudic_cursor *in, uint64_t count, hudic_column *out,
                                   hudic_error *err) {
    const decoder d = {ctx, err};
    item_queue queue = {.node = node, .out = out};
    HUDIC_TRY(queue_items(&d, &queue, in, count));
    return flush_items(&d, &queue);
}

static chunk rows_after(chunk rows, size_t count) {
    return (chunk){rows.at + count, rows.present + count, rows.count - count};
}

static hudic_status skip_field(const decoder *d, const hudic_avro_node *node, chunk rows) {
    size_t done = hudic_avro_skip_flat(node, rows.at, rows.count);
    return check(d, done == rows.count || skip_rows(node, rows_after(rows, done)));
}

static hudic_status decode_field(const decoder *d, const hudic_avro_node *node, chunk rows,
                                 hudic_column *out) {
    uint8_t present[CHUNK];
    HUDIC_TRY(hudic_column_reserve(d->ctx, out, rows.count, d->err));
    size_t done = hudic_avro_decode_flat(node, rows.at, rows.count, present, out);
    HUDIC_TRY(mark_nulls(d, (chunk){rows.at, present, done}, out));
    out->length += done;
    return decode(d, node, rows_after(rows, done), out);
}

/* Decodes or skips the first `field_count` fields. */
static hudic_status decode_fields(const decoder *d, const hudic_avro_node *record,
                                  size_t field_count, chunk rows, hudic_column *const *columns) {
    for (size_t i = 0; i < field_count; i++) {
        const hudic_avro_node *node = &record->children[i];
        HUDIC_TRY_CTX(columns[i] ? decode_field(d, node, rows, columns[i])
                                 : skip_field(d, node, rows),
                      d->err, "field %s", node->field.name);
    }
    if (field_count < record->count) return HUDIC_OK;
    for (size_t i = 0; i < rows.count; i++)
        if (rows.at[i].pos != rows.at[i].end)
            return HUDIC_FAIL(d->err, HUDIC_CORRUPT, "an Avro record is longer than its fields");
    return HUDIC_OK;
}

hudic_status hudic_avro_decode(hudic_context *ctx, const hudic_avro_schema *schema,
                               hudic_cursor *datums, size_t count, hudic_column *const *columns,
                               hudic_error *err) {
    const decoder d = {ctx, err};
    size_t field_count = schema->root.count;
    while (field_count > 0 && !columns[field_count - 1])
        field_count--;
    uint8_t present[CHUNK];
    memset(present, 1, sizeof present);
    for (size_t done = 0; done < count; done += CHUNK) {
        chunk rows = {datums + done, present, HUDIC_MIN(count - done, CHUNK)};
        HUDIC_TRY(decode_fields(&d, &schema->root, field_count, rows, columns));
    }
    return HUDIC_OK;
}
