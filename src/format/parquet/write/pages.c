#include "format/parquet/write/pages.h"

#include <libdeflate.h>

#include "column/constant.h"

#define REMEMBERED_PAGES 4

/* Fields of PageHeader, and of the two headers within it. */
enum { PAGE_TYPE = 1, UNCOMPRESSED_SIZE, COMPRESSED_SIZE, CRC, DATA_HEADER, DICTIONARY_HEADER = 7 };
enum { VALUE_COUNT = 1, ENCODING, DEFINITION_ENCODING, REPETITION_ENCODING };

static void put_header(const hudic_pq_compressor *work, int type, const hudic_pq_write_page *page,
                       hudic_buffer *out) {
    const hudic_buffer *compressed = &work->compressed;
    hudic_thrift_writer header = {.out = out};
    hudic_thrift_put_i32(&header, PAGE_TYPE, type);
    hudic_thrift_put_i32(&header, UNCOMPRESSED_SIZE, (int32_t)work->body.size);
    hudic_thrift_put_i32(&header, COMPRESSED_SIZE, (int32_t)compressed->size);
    hudic_thrift_put_i32(&header, CRC,
                         (int32_t)libdeflate_crc32(0, compressed->data, compressed->size));
    bool is_data = type == HUDIC_PQ_DATA_PAGE;
    hudic_thrift_writer inner =
        hudic_thrift_put_struct(&header, is_data ? DATA_HEADER : DICTIONARY_HEADER);
    hudic_thrift_put_i32(&inner, VALUE_COUNT, (int32_t)page->value_count);
    hudic_thrift_put_i32(&inner, ENCODING,
                         page->uses_dictionary ? HUDIC_PQ_RLE_DICTIONARY : HUDIC_PQ_PLAIN);
    if (is_data) {
        hudic_thrift_put_i32(&inner, DEFINITION_ENCODING, HUDIC_PQ_RLE);
        hudic_thrift_put_i32(&inner, REPETITION_ENCODING, HUDIC_PQ_RLE);
    }
    hudic_thrift_put_end(&inner);
    hudic_thrift_put_end(&header);
}

/* Appends the body as a page, and fills in the offset and sizes of `page`. */
static hudic_status append_page(hudic_pq_compressor *work, hudic_pq_page_history *history, int type,
                                hudic_pq_write_page *page, hudic_buffer *out, hudic_error *err) {
    if (page->value_count > INT32_MAX)
        return HUDIC_FAIL(
            err, HUDIC_TOO_LARGE,
            "a Parquet page would pass the limit of 2^31 values; ask for smaller batches");
    HUDIC_TRY(hudic_pq_compress(work, history, err));
    page->start = out->size;
    put_header(work, type, page, out);
    page->uncompressed_size = out->size - page->start + work->body.size;
    hudic_buffer_append(out, work->compressed.data, work->compressed.size);
    page->size = out->size - page->start;
    return hudic_buffer_status(out, err);
}

hudic_status hudic_pq_write_dictionary_page(hudic_pq_write_dictionary *dictionary,
                                            hudic_buffer *out, hudic_pq_write_page *page,
                                            hudic_error *err) {
    hudic_pq_compressor work = hudic_pq_compressor_for(out->ctx);
    *page = (hudic_pq_write_page){.value_count =
                                      hudic_pq_write_dictionary_copy(dictionary, &work.body)};
    hudic_status status = append_page(&work, NULL, HUDIC_PQ_DICTIONARY_PAGE, page, out, err);
    hudic_pq_compressor_release(&work);
    return status;
}

/* A plain page of text without nulls, in the set that is being made. */
typedef struct {
    const hudic_column *column;
    uint8_t max_definition;
    hudic_pq_write_page page;
} text_page;

typedef struct {
    const hudic_pq_write_schema *schema;
    hudic_pq_write_leaf_state *leaves;
    hudic_buffer *encoded_batch;
    size_t set_start; /* of the page set being made, in `encoded_batch` */
    size_t leaf;      /* the one being visited */
    hudic_pq_compressor work;
    uint32_t *indices;
    text_page text_pages[REMEMBERED_PAGES];
    size_t text_page_count;
} encoder;

static bool is_dense_text(const hudic_column *column, const hudic_pq_write_levels *levels) {
    return levels->is_dense && column->field->type == HUDIC_TYPE_STRING && column->values;
}

/* A table's key field often has the same values as `_hoodie_record_key`, and so the same page. */
static const hudic_pq_write_page *find_same_page(const encoder *job, const hudic_column *column,
                                                 const hudic_pq_write_levels *levels) {
    for (size_t i = 0; is_dense_text(column, levels) && i < job->text_page_count; i++) {
        const text_page *earlier = &job->text_pages[i];
        size_t size = (size_t)column->offsets[column->length];
        if (earlier->max_definition == levels->max_definition &&
            !memcmp(earlier->column->offsets, column->offsets,
                    (column->length + 1) * sizeof *column->offsets) &&
            !memcmp(earlier->column->values, column->values, size))
            return &earlier->page;
    }
    return NULL;
}

static hudic_status repeat_page(hudic_buffer *out, hudic_pq_write_page *page, hudic_error *err) {
    uint8_t *room = hudic_buffer_reserve(out, page->size);
    if (!room) return hudic_no_memory(out->ctx, err);
    memcpy(room, out->data + page->start, page->size);
    page->start = out->size;
    out->size += page->size;
    return HUDIC_OK;
}

static hudic_status make_page(encoder *job, const hudic_column *values, bool is_constant,
                              const hudic_pq_write_levels *levels, hudic_pq_write_page *page,
                              hudic_error *err) {
    const hudic_pq_write_leaf *leaf = &job->schema->leaves[job->leaf];
    hudic_buffer *body = &job->work.body;
    hudic_column distinct = *values;
    if (is_constant) distinct.length = 1;
    page->statistics =
        hudic_pq_write_statistics_of(leaf, &distinct, levels->count - values->length);
    if (is_constant) page->statistics.nan_count *= values->length;
    body->size = 0;
    hudic_pq_write_append_levels(body, levels);
    if (page->uses_dictionary)
        hudic_pq_write_append_indices(body, job->indices, values->length);
    else
        hudic_pq_write_append_plain(body, leaf, values);
    return append_page(&job->work, &job->leaves[job->leaf].history, HUDIC_PQ_DATA_PAGE, page,
                       job->encoded_batch, err);
}

static hudic_status encode_page(encoder *job, const hudic_column *column,
                                const hudic_column *values, const hudic_pq_write_levels *levels,
                                hudic_error *err) {
    hudic_buffer *out = job->encoded_batch;
    hudic_pq_write_page page = {.value_count = levels->count};
    bool is_constant = hudic_column_is_constant(values, job->schema->leaves[job->leaf].width);
    if (!HUDIC_RESERVE(out->ctx, job->indices, values->length))
        return hudic_no_memory(out->ctx, err);
    HUDIC_TRY(hudic_pq_write_dictionary_encode(&job->leaves[job->leaf].dictionary, values,
                                               is_constant, job->indices, &page.uses_dictionary,
                                               err));
    const hudic_pq_write_page *same =
        page.uses_dictionary ? NULL : find_same_page(job, column, levels);
    if (same) page = *same;
    HUDIC_TRY(same ? repeat_page(out, &page, err)
                   : make_page(job, values, is_constant, levels, &page, err));
    if (!page.uses_dictionary && is_dense_text(column, levels) &&
        job->text_page_count < REMEMBERED_PAGES)
        job->text_pages[job->text_page_count++] = (text_page){column, levels->max_definition, page};
    page.start -= job->set_start;
    uint8_t *pages = out->data + job->set_start + offsetof(hudic_pq_write_page_set, pages);
    memcpy(pages + job->leaf * sizeof page, &page, sizeof page);
    return HUDIC_OK;
}

static hudic_status encode_leaf(void *state, const hudic_column *column,
                                const hudic_pq_write_levels *levels, hudic_error *err) {
    encoder *job = state;
    hudic_context *ctx = job->encoded_batch->ctx;
    HUDIC_TRY(hudic_check_cancelled(ctx, err));
    if (!column->field) {
        job->leaf++;
        return HUDIC_OK;
    }
    const hudic_pq_write_leaf *leaf = &job->schema->leaves[job->leaf];
    bool is_as_stored = hudic_pq_write_is_as_stored(leaf, column);
    hudic_column values = {0};
    hudic_status status =
        is_as_stored ? HUDIC_OK
                     : hudic_pq_write_values_gather(ctx, leaf, column, levels, &values, err);
    if (status == HUDIC_OK)
        status = encode_page(job, column, is_as_stored ? column : &values, levels, err);
    hudic_column_release(&values);
    job->leaf++;
    return status;
}

static hudic_status encode_set(encoder *job, const hudic_column *batch, hudic_error *err) {
    hudic_buffer *out = job->encoded_batch;
    size_t head_size =
        sizeof(hudic_pq_write_page_set) + job->schema->leaf_count * sizeof(hudic_pq_write_page);
    if (!hudic_buffer_reserve(out, head_size)) return hudic_no_memory(out->ctx, err);
    memset(out->data + out->size, 0, head_size);
    job->set_start = out->size;
    job->leaf = job->text_page_count = 0;
    out->size += head_size;
    HUDIC_TRY(hudic_pq_write_levels_walk(out->ctx, job->schema, batch, encode_leaf, job, err));
    hudic_pq_write_page_set set = {.size = out->size - job->set_start, .rows = batch->length};
    memcpy(out->data + job->set_start, &set, sizeof set);
    return HUDIC_OK;
}

/* Makes `out` rows of a column. If that is flat, `out` borrows all but its offsets. */
static hudic_status take_range(hudic_context *ctx, const hudic_column *column, size_t first,
                               size_t count, hudic_column *out, hudic_error *err) {
    if (hudic_type_is_nested(column->field->type)) {
        HUDIC_TRY(hudic_column_init(ctx, column->field, out, err));
        return hudic_column_append_range(ctx, out, column, first, count, err);
    }
    const int32_t *offsets = column->offsets ? column->offsets + first : NULL;
    size_t start = offsets ? (size_t)*offsets : first * hudic_type_width(column->field->type);
    int32_t *restrict own = offsets ? hudic_alloc(ctx, count + 1, sizeof *own) : NULL;
    if (offsets && !own) return hudic_no_memory(ctx, err);
    for (size_t row = 0; own && row <= count; row++)
        own[row] = offsets[row] - (int32_t)start;
    *out = (hudic_column){.field = column->field,
                          .length = count,
                          .valid = column->valid ? column->valid + first : NULL,
                          .values = column->values ? column->values + start : NULL,
                          .offsets = own};
    return HUDIC_OK;
}

static hudic_status encode_range(encoder *job, const hudic_column *batch, size_t first,
                                 size_t count, hudic_error *err) {
    if (count == batch->length) return encode_set(job, batch, err);
    hudic_context *ctx = job->encoded_batch->ctx;
    hudic_column part = {0};
    hudic_status status = hudic_batch_init(ctx, batch->field, count, &part, err);
    for (size_t i = 0; status == HUDIC_OK && i < batch->field->child_count; i++)
        if (batch->children[i].field)
            status = take_range(ctx, &batch->children[i], first, count, &part.children[i], err);
    if (status == HUDIC_OK) status = encode_set(job, &part, err);
    for (size_t i = 0; part.children && i < batch->field->child_count; i++)
        if (part.children[i].field && !hudic_type_is_nested(part.children[i].field->type))
            part.children[i].valid = part.children[i].values = NULL;
    hudic_column_release(&part);
    return status;
}

hudic_status hudic_pq_write_pages_encode(const hudic_pq_write_schema *schema,
                                         hudic_pq_write_leaf_state *leaves,
                                         const hudic_column *batch, size_t page_rows,
                                         hudic_buffer *encoded_batch, hudic_error *err) {
    encoder job = {.schema = schema,
                   .leaves = leaves,
                   .encoded_batch = encoded_batch,
                   .work = hudic_pq_compressor_for(encoded_batch->ctx)};
    hudic_status status = HUDIC_OK;
    for (size_t first = 0; first < batch->length && status == HUDIC_OK;) {
        /* Pages of equal length, so that the last is not tiny. */
        size_t left = batch->length - first, sets = (left - 1) / page_rows + 1,
               count = (left - 1) / sets + 1;
        status = encode_range(&job, batch, first, count, err);
        first += count;
    }
    hudic_pq_compressor_release(&job.work);
    hudic_free(job.indices);
    return status;
}
