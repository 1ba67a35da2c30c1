/* A batch is stored as its row count, the range of each column within it, and the columns. A column
 * is its length, its encoding, its buffers as they are in memory, and its children. Two kinds of
 * repetition that Hudi's meta columns bring are stored once: text that is the same in all rows, and
 * a column that equals a meta column, as the key field often does. Only this process can reach the
 * file, so what is read is trusted. */
#include "exec/spill/spill_file.h"

#include <errno.h>

#include "column/constant.h"
#include "platform/temporary_file.h"
#include "platform/thread.h"

#define SMALL_BATCH ((uint64_t)32 << 10) /* read whole, since that is as quick as a part of it */

#define STRIPES 4
#define LEADING_COLUMNS 5 /* where the meta columns are, if a batch has any */

enum { PLAIN, PLAIN_WITH_NULLS, CONSTANT };

typedef struct {
    uint64_t start, size;
} column_range;

typedef struct {
    uint64_t rows;
    column_range columns[];
} batch_header;

typedef struct {
    int descriptor; /* -1 until it is first written */
    unsigned writers;
    uint64_t size;
} stripe;

struct hudic_spill_file {
    hudic_context *ctx;
    char *folder;
    hudic_mutex lock; /* for changing the stripes */
    stripe stripes[STRIPES];
    atomic_bool has_failed;
};

hudic_status hudic_spill_file_create(hudic_context *ctx, const char *folder, hudic_spill_file **out,
                                     hudic_error *err) {
    char *copy = hudic_strdup(ctx, folder && *folder ? folder : hudic_temporary_folder());
    *out = copy ? hudic_alloc(ctx, 1, sizeof **out) : NULL;
    if (!*out) {
        hudic_free(copy);
        return hudic_no_memory(ctx, err);
    }
    **out = (hudic_spill_file){.ctx = ctx, .folder = copy, .lock = HUDIC_MUTEX_INIT};
    for (size_t i = 0; i < STRIPES; i++)
        (*out)->stripes[i].descriptor = -1;
    return HUDIC_OK;
}

void hudic_spill_file_close(hudic_spill_file *file) {
    if (!file) return;
    for (size_t i = 0; i < STRIPES; i++)
        if (file->stripes[i].descriptor >= 0) hudic_fs_close(file->stripes[i].descriptor);
    hudic_mutex_destroy(&file->lock);
    hudic_free(file->folder);
    hudic_free(file);
}

bool hudic_spill_file_has_failed(const hudic_spill_file *file) {
    return file->has_failed;
}

static hudic_status check_call(hudic_spill_file *file, int code, hudic_error *err) {
    if (!code) return HUDIC_OK;
    file->has_failed = true;
    return HUDIC_FAIL(err, HUDIC_IO,
                      "rows that do not fit in memory go to a temporary file in %s: %s; set TMPDIR "
                      "to a folder that has room for them",
                      file->folder, strerror(code)); // NOLINT(concurrency-mt-unsafe)
}

/* ---- Writing ---- */

static void put_column(const hudic_column *column, hudic_buffer *out) {
    size_t length = column->length;
    uint32_t header[2] = {(uint32_t)length, column->valid ? PLAIN_WITH_NULLS : PLAIN};
    if (!column->valid && hudic_column_is_constant(column, 0)) {
        header[1] = CONSTANT;
        length = 1;
    }
    hudic_buffer_append(out, header, sizeof header);
    if (!length) return;
    if (column->valid) hudic_buffer_append(out, column->valid, length);
    size_t size = length * hudic_type_width(column->field->type);
    if (column->offsets) hudic_buffer_append(out, column->offsets + 1, length * sizeof(int32_t));
    if (column->offsets && !column->children) size = (size_t)column->offsets[length];
    if (size) hudic_buffer_append(out, column->values, size);
    for (size_t i = 0; i < column->field->child_count; i++)
        put_column(&column->children[i], out);
}

static size_t header_size(const hudic_column *batch) {
    return sizeof(batch_header) + batch->field->child_count * sizeof(column_range);
}

/* Sets the range of the column that was just put from `start` on. If a leading column has the same
 * bytes, they share its range, and the new bytes are dropped. */
static void end_column(hudic_buffer *out, size_t column, size_t start) {
    column_range *ranges = ((batch_header *)out->data)->columns;
    size_t size = out->size - start;
    ranges[column] = (column_range){start, size};
    for (size_t i = 0; i < HUDIC_MIN(column, LEADING_COLUMNS); i++) {
        if (ranges[i].size != size ||
            memcmp(out->data + ranges[i].start, out->data + start, size) != 0)
            continue;
        ranges[column] = ranges[i];
        out->size = start;
        return;
    }
}

static hudic_status put_batch(const hudic_column *batch, hudic_buffer *out, hudic_error *err) {
    size_t header = header_size(batch);
    if (!hudic_buffer_reserve(out, 2 * header + hudic_column_size(batch)))
        return hudic_buffer_status(out, err);
    ((batch_header *)out->data)->rows = batch->length;
    out->size = header;
    for (size_t i = 0; i < batch->field->child_count && !out->failed; i++) {
        size_t start = out->size;
        put_column(&batch->children[i], out);
        if (!out->failed) end_column(out, i, start);
    }
    return hudic_buffer_status(out, err);
}

static stripe *least_busy_stripe(hudic_spill_file *file) {
    stripe *least = file->stripes;
    for (stripe *at = least + 1; at < file->stripes + STRIPES; at++)
        if (at->writers < least->writers) least = at;
    return least;
}

static hudic_status append(hudic_spill_file *file, const hudic_buffer *bytes,
                           hudic_spill_extent *out, hudic_error *err) {
    hudic_mutex_lock(&file->lock);
    stripe *own = least_busy_stripe(file);
    int code = own->descriptor < 0 ? hudic_temporary_file_open(file->folder, &own->descriptor) : 0;
    if (code && own != file->stripes) { /* stripes only save time */
        own = file->stripes;
        code = own->descriptor < 0 ? code : 0;
    }
    int descriptor = own->descriptor;
    uint64_t offset = own->size;
    own->size += bytes->size;
    own->writers++;
    hudic_mutex_unlock(&file->lock);
    if (!code) code = hudic_temporary_file_write(descriptor, offset, bytes->data, bytes->size);
    if (descriptor >= 0) hudic_count(file->ctx, HUDIC_COUNTER_BYTES_SPILLED, bytes->size);
    hudic_mutex_lock(&file->lock);
    own->writers--;
    hudic_mutex_unlock(&file->lock);
    *out = (hudic_spill_extent){offset * STRIPES + (uint64_t)(own - file->stripes), bytes->size};
    return check_call(file, code, err);
}

hudic_status hudic_spill_file_write(hudic_spill_file *file, const hudic_column *batch,
                                    hudic_spill_extent *out, hudic_error *err) {
    hudic_buffer bytes = {.ctx = file->ctx};
    hudic_status status = put_batch(batch, &bytes, err);
    if (status == HUDIC_OK) status = append(file, &bytes, out, err);
    hudic_buffer_release(&bytes);
    return status;
}

/* ---- Reading ---- */

static const uint8_t *take(const uint8_t **in, size_t size) {
    *in += size;
    return *in - size;
}

static hudic_status take_extents(hudic_context *ctx, const uint8_t **in, size_t rows,
                                 hudic_column *column, hudic_error *err) {
    const uint8_t *ends = take(in, rows * sizeof(int32_t));
    size_t start = (size_t)column->offsets[column->length];
    size_t size = hudic_load_le32(ends + (rows - 1) * sizeof(int32_t));
    if (!column->children) {
        HUDIC_TRY(hudic_column_reserve_bytes(ctx, column, start + size, err));
        memcpy(column->values + start, take(in, size), size);
    }
    int32_t *out = column->offsets + column->length + 1;
    for (size_t i = 0; i < rows; i++)
        out[i] = (int32_t)(start + hudic_load_le32(ends + i * sizeof(int32_t)));
    return HUDIC_OK;
}

static hudic_status take_constant(hudic_context *ctx, const uint8_t **in, size_t rows,
                                  hudic_column *column, hudic_error *err) {
    size_t size = hudic_load_le32(take(in, sizeof(int32_t)));
    size_t start = (size_t)column->offsets[column->length];
    HUDIC_TRY(hudic_column_reserve_bytes(ctx, column, start + rows * size, err));
    hudic_column_repeat(column, (hudic_bytes){take(in, size), size}, rows);
    return HUDIC_OK;
}

static hudic_status take_column(hudic_context *ctx, const uint8_t **in, hudic_column *column,
                                hudic_error *err) {
    size_t rows = hudic_load_le32(take(in, 4)), width = hudic_type_width(column->field->type);
    uint32_t encoding = hudic_load_le32(take(in, 4));
    HUDIC_TRY(hudic_column_reserve(ctx, column, rows, err));
    if (!rows) return HUDIC_OK;
    if (encoding == CONSTANT) return take_constant(ctx, in, rows, column, err);
    if (encoding == PLAIN_WITH_NULLS) {
        HUDIC_TRY(hudic_column_allow_nulls(ctx, column, rows, err));
        memcpy(column->valid + column->length, take(in, rows), rows);
    }
    if (column->offsets) HUDIC_TRY(take_extents(ctx, in, rows, column, err));
    if (width)
        memcpy(column->values + column->length * width, take(in, rows * width), rows * width);
    for (size_t i = 0; i < column->field->child_count; i++)
        HUDIC_TRY(take_column(ctx, in, &column->children[i], err));
    column->length += rows;
    return HUDIC_OK;
}

static hudic_status read_range(hudic_spill_file *file, hudic_spill_extent extent, uint64_t start,
                               size_t size, hudic_buffer *out, hudic_error *err) {
    if (!hudic_buffer_reset(out, size)) return hudic_buffer_status(out, err);
    size_t done;
    int code = hudic_fs_read(file->stripes[extent.place % STRIPES].descriptor,
                             extent.place / STRIPES + start, size, out->data, &done);
    return check_call(file, code || done == size ? code : EIO, err);
}

static hudic_status read_batch(hudic_spill_file *file, hudic_spill_extent extent,
                               hudic_buffer *head, hudic_buffer *part, hudic_column *batch,
                               hudic_error *err) {
    bool is_whole = extent.size <= SMALL_BATCH;
    HUDIC_TRY(read_range(file, extent, 0, is_whole ? extent.size : header_size(batch), head, err));
    const batch_header *header = (const batch_header *)head->data;
    for (size_t i = 0; i < batch->field->child_count; i++) {
        if (!batch->children[i].field) continue;
        column_range range = header->columns[i];
        if (!is_whole) HUDIC_TRY(read_range(file, extent, range.start, range.size, part, err));
        const uint8_t *in = is_whole ? head->data + range.start : part->data;
        HUDIC_TRY(take_column(file->ctx, &in, &batch->children[i], err));
    }
    batch->length += header->rows;
    return HUDIC_OK;
}

hudic_status hudic_spill_file_read(hudic_spill_file *file, hudic_spill_extent extent,
                                   hudic_column *batch, hudic_error *err) {
    hudic_buffer head = {.ctx = file->ctx}, part = {.ctx = file->ctx};
    hudic_status status = read_batch(file, extent, &head, &part, batch, err);
    hudic_buffer_release(&head);
    hudic_buffer_release(&part);
    return status;
}
