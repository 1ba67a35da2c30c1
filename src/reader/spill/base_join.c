#include "reader/spill/base_join.h"

#include "reader/pushdown.h"

enum { KEY, KEY_NUMBER };
enum { MATCH_NUMBER, MATCH_ROW };

#define KEY_BYTES 48       /* of a spilled key and its number, about */
#define KEY_TABLE_BYTES 48 /* for each key, beside itself */
#define MIN_WINDOW 1024
#define MAX_WINDOW ((size_t)1 << 20)

/* The count of a delete block is not known before it is decoded, but an entry takes some bytes. */
static uint64_t number_versions(hudic_base_join *join) {
    const hudic_open_slice *slice = join->source->slice;
    uint64_t next = 0;
    for (size_t i = 0; i < slice->block_count; i++) {
        const hudic_row_source *source = &slice->blocks[i];
        join->first_numbers[i] = next;
        next +=
            source->block->type == HUDIC_BLOCK_DELETE ? source->block->content_size : source->rows;
    }
    return next;
}

static uint64_t first_number_of(const hudic_base_join *join, const hudic_row_source *source) {
    return source->block ? join->first_numbers[source - join->source->slice->blocks] : 0;
}

static hudic_status open_key_partitions(hudic_base_join *join, hudic_error *err) {
    const hudic_spill_source *source = join->source;
    hudic_partitions_config config = source->config;
    uint64_t rows = source->slice->base_rows;
    join->key_fields[KEY] = *hudic_field_of(HUDIC_TYPE_STRING);
    join->key_fields[KEY_NUMBER] = *hudic_field_of(HUDIC_TYPE_UINT64);
    join->key_schema = hudic_struct_field(join->key_fields, HUDIC_COUNT_OF(join->key_fields));
    config.schema = &join->key_schema;
    config.count = hudic_partitions_count_for(
        (rows + hudic_spill_source_versions(source)) * KEY_BYTES,
        rows * (KEY_BYTES + KEY_TABLE_BYTES) * config.writers, source->room, config.memory);
    HUDIC_TRY(hudic_partitions_open(&config, &join->base_keys, err));
    return hudic_partitions_open(&config, &join->log_keys, err);
}

static hudic_status open_matches(hudic_base_join *join, hudic_error *err) {
    hudic_partitions_config config = join->source->config;
    size_t fitting = config.memory / config.writers / 4 / sizeof(uint32_t);
    join->window_size = HUDIC_MAX(HUDIC_MIN(fitting, MAX_WINDOW), MIN_WINDOW);
    join->match_fields[MATCH_NUMBER] = *hudic_field_of(HUDIC_TYPE_UINT64);
    join->match_fields[MATCH_ROW] = *hudic_field_of(HUDIC_TYPE_UINT32);
    join->match_schema = hudic_struct_field(join->match_fields, HUDIC_COUNT_OF(join->match_fields));
    config.schema = &join->match_schema;
    config.count = number_versions(join) / join->window_size + 1;
    config.memory /= 2; /* beside the tables of keys */
    return hudic_partitions_open(&config, &join->matches, err);
}

hudic_status hudic_base_join_open(const hudic_spill_source *source, hudic_base_join *out,
                                  hudic_error *err) {
    hudic_context *ctx = source->config.ctx;
    *out = (hudic_base_join){.source = source};
    out->first_numbers = hudic_alloc(ctx, source->slice->block_count, sizeof *out->first_numbers);
    if (!out->first_numbers) return hudic_no_memory(ctx, err);
    HUDIC_TRY(hudic_key_filter_init(ctx, source->config.memory / 4, source->slice->base_rows,
                                    &out->filter, err));
    HUDIC_TRY(open_key_partitions(out, err));
    return open_matches(out, err);
}

void hudic_base_join_end_matching(hudic_base_join *join) {
    hudic_key_filter_release(&join->filter);
    hudic_partitions_close(&join->base_keys);
    hudic_partitions_close(&join->log_keys);
}

void hudic_base_join_close(hudic_base_join *join) {
    hudic_base_join_end_matching(join);
    hudic_partitions_close(&join->matches);
    hudic_free(join->first_numbers);
    *join = (hudic_base_join){0};
}

bool hudic_base_join_lacks_room(const hudic_base_join *join, hudic_status status) {
    return hudic_partitions_lack_room(&join->base_keys, status) ||
           hudic_partitions_lack_room(&join->log_keys, status) ||
           hudic_partitions_lack_room(&join->matches, status);
}

/* ---- BASE_KEYS and LOG_KEYS ---- */

typedef struct {
    hudic_base_join *join;
    size_t writer;
} key_writer;

/* Spills the keys at `rows` of a batch. */
static hudic_status spill_keys(const key_writer *own, const hudic_keyed_batch *keyed,
                               const uint32_t *rows, size_t count, hudic_error *err) {
    hudic_base_join *join = own->join;
    hudic_context *ctx = join->source->config.ctx;
    hudic_partitions *partitions = keyed->source->block ? &join->log_keys : &join->base_keys;
    if (!count) return HUDIC_OK;
    hudic_spill_batch out;
    hudic_status status =
        hudic_spill_batch_init(ctx, &join->key_schema, KEY_NUMBER, count, &out, err);
    hudic_column *columns = out.batch.children;
    if (status == HUDIC_OK) {
        columns[KEY].field = &join->key_fields[KEY];
        status = hudic_column_append_rows(ctx, &columns[KEY], &keyed->keys, rows, count, err);
    }
    if (status != HUDIC_OK) {
        hudic_spill_batch_release(&out);
        return status;
    }
    uint64_t first = first_number_of(join, keyed->source);
    hudic_passes_key_buckets(&join->source->all.range, &columns[KEY], out.groups);
    for (size_t i = 0; i < count; i++) {
        ((uint64_t *)columns[KEY_NUMBER].values)[i] = first + hudic_keyed_batch_row(keyed, rows[i]);
        out.groups[i] = hudic_partition_of_bucket(partitions, out.groups[i]);
    }
    return hudic_partitions_add(partitions, own->writer, &out, err);
}

/* A base row outside the range of an incremental query, which is the first conjunct, matches
 * nothing. It still decides which part of a slice has its key, as in key_selection.h. */
static hudic_status spill_base_batch(const key_writer *own, hudic_row_cursor *base,
                                     hudic_decode_scratch *scratch, size_t first, size_t count,
                                     hudic_error *err) {
    const hudic_spill_source *source = own->join->source;
    const hudic_reader *reader = source->slice->reader;
    uint32_t *rows = hudic_alloc(reader->ctx, count, sizeof *rows);
    if (!rows) return hudic_no_memory(reader->ctx, err);
    for (uint32_t row = 0; row < count; row++)
        rows[row] = row;
    hudic_keyed_batch keyed;
    hudic_status status = hudic_keyed_batch_read(&source->all, base, scratch, first, count,
                                                 reader->no_columns, &keyed, err);
    if (status == HUDIC_OK && reader->plan->range_mode == HUDIC_RANGE_BEFORE_MERGE &&
        !hudic_slice_is_part(source->slice->read.slice))
        status = hudic_pushdown_rows(base, scratch, 1, first, rows, &count, err);
    if (status == HUDIC_OK) {
        hudic_key_filter_add(&own->join->filter, &keyed.keys, NULL);
        status = spill_keys(own, &keyed, rows, count, err);
    }
    hudic_keyed_batch_release(&keyed);
    hudic_free(rows);
    return status;
}

hudic_status hudic_base_join_spill_base_keys(hudic_base_join *join, size_t writer,
                                             hudic_decode_scratch *scratch, hudic_error *err) {
    const hudic_spill_source *source = join->source;
    const hudic_open_slice *slice = source->slice;
    size_t step = hudic_batch_rows(&slice->base, slice->reader->key_mask);
    size_t share = (slice->base_rows / source->config.writers / step + 1) * step;
    size_t end = HUDIC_MIN((writer + 1) * share, slice->base_rows);
    hudic_row_cursor base = {.source = &slice->base};
    hudic_status status = HUDIC_OK;
    for (size_t first = writer * share;
         status == HUDIC_OK && first < end && !source->all.range.overflowed; first += step)
        status = spill_base_batch(&(key_writer){join, writer}, &base, scratch, first,
                                  HUDIC_MIN(step, end - first), err);
    hudic_row_cursor_release(&base);
    HUDIC_TRY(status);
    return hudic_partitions_flush(&join->base_keys, writer, err);
}

static hudic_status spill_log_batch(void *state, hudic_keyed_batch *keyed, hudic_error *err) {
    const key_writer *own = state;
    hudic_context *ctx = own->join->source->config.ctx;
    size_t count = keyed->keys.length;
    uint32_t *rows = hudic_alloc(ctx, count, sizeof *rows + 1);
    if (!rows) return hudic_no_memory(ctx, err);
    uint8_t *marks = (uint8_t *)(rows + count);
    hudic_key_filter_mark(&own->join->filter, &keyed->keys, marks);
    hudic_status status = spill_keys(own, keyed, rows, hudic_marked_rows(marks, count, rows), err);
    hudic_free(rows);
    return status;
}

hudic_status hudic_base_join_spill_log_keys(hudic_base_join *join, size_t writer,
                                            hudic_decode_scratch *scratch, hudic_error *err) {
    HUDIC_TRY(hudic_spill_source_read(join->source, writer, scratch,
                                      join->source->slice->reader->no_columns, spill_log_batch,
                                      &(key_writer){join, writer}, err));
    return hudic_partitions_flush(&join->log_keys, writer, err);
}

/* ---- MATCH ---- */

/* Some consecutive base keys of one partition. */
typedef struct {
    hudic_base_join *join;
    size_t writer;
    hudic_key_table *keys;
    uint32_t *first_rows; /* for each key */
    size_t bytes;
} piece;

/* `ids` has room for a number for each row of `batch`. */
typedef hudic_status (*chunk_visitor)(piece *own, const hudic_column *batch, uint32_t *ids,
                                      hudic_error *err);

static hudic_status visit(piece *own, hudic_partition_chunk chunk, chunk_visitor visitor,
                          hudic_error *err) {
    hudic_context *ctx = own->join->source->config.ctx;
    HUDIC_TRY(hudic_check_cancelled(ctx, err));
    hudic_column batch = {0};
    hudic_status status = hudic_spill_group_read(chunk.group, chunk.index, NULL, &batch, err);
    uint32_t *ids = status == HUDIC_OK ? hudic_alloc(ctx, batch.length, sizeof *ids) : NULL;
    if (status == HUDIC_OK)
        status = ids ? visitor(own, &batch, ids, err) : hudic_no_memory(ctx, err);
    hudic_free(ids);
    hudic_column_release(&batch);
    return status;
}

static hudic_status build(piece *own, const hudic_column *batch, uint32_t *ids, hudic_error *err) {
    hudic_context *ctx = own->join->source->config.ctx;
    size_t count = hudic_key_table_count(own->keys);
    if (!HUDIC_RESERVE(ctx, own->first_rows, count + batch->length))
        return hudic_no_memory(ctx, err);
    HUDIC_TRY(hudic_key_table_add(own->keys, &batch->children[KEY], ids, err));
    const uint64_t *rows = (const uint64_t *)batch->children[KEY_NUMBER].values;
    for (size_t i = 0; i < batch->length; i++)
        if (ids[i] == count) own->first_rows[count++] = (uint32_t)rows[i];
    own->bytes += hudic_column_size(batch) + batch->length * KEY_TABLE_BYTES;
    return HUDIC_OK;
}

static hudic_status probe(piece *own, const hudic_column *batch, uint32_t *ids, hudic_error *err) {
    hudic_base_join *join = own->join;
    hudic_key_table_find(own->keys, &batch->children[KEY], ids);
    size_t count = 0;
    for (size_t i = 0; i < batch->length; i++)
        count += ids[i] != HUDIC_NO_KEY;
    hudic_spill_batch out;
    hudic_status status =
        hudic_spill_batch_init(join->source->config.ctx, &join->match_schema, 0, count, &out, err);
    if (status != HUDIC_OK) {
        hudic_spill_batch_release(&out);
        return status;
    }
    const uint64_t *numbers = (const uint64_t *)batch->children[KEY_NUMBER].values;
    for (size_t i = 0, at = 0; at < count; i++) {
        if (ids[i] == HUDIC_NO_KEY) continue;
        ((uint64_t *)out.batch.children[MATCH_NUMBER].values)[at] = numbers[i];
        ((uint32_t *)out.batch.children[MATCH_ROW].values)[at] = own->first_rows[ids[i]];
        out.groups[at++] = (uint32_t)(numbers[i] / join->window_size);
    }
    return hudic_partitions_add(&join->matches, own->writer, &out, err);
}

/* Joins the logs' keys with the base chunks from `*next` on, as many as fit. */
static hudic_status match_piece(hudic_base_join *join, size_t writer, const hudic_chunk_list *base,
                                size_t *next, const hudic_chunk_list *logs, hudic_error *err) {
    const hudic_partitions_config *config = &join->source->config;
    piece own = {.join = join, .writer = writer};
    hudic_status status = hudic_key_table_create(config->ctx, &own.keys, err);
    while (status == HUDIC_OK && *next < base->count &&
           own.bytes <= config->memory / config->writers)
        status = visit(&own, base->items[(*next)++], build, err);
    for (size_t i = 0; status == HUDIC_OK && i < logs->count; i++)
        status = visit(&own, logs->items[i], probe, err);
    hudic_key_table_release(own.keys);
    hudic_free(own.first_rows);
    return status;
}

static hudic_status match_partition(hudic_base_join *join, size_t writer, size_t index,
                                    hudic_error *err) {
    hudic_chunk_list base, logs = {0};
    hudic_status status = hudic_partitions_list(&join->base_keys, index, index + 1, &base, err);
    if (status == HUDIC_OK)
        status = hudic_partitions_list(&join->log_keys, index, index + 1, &logs, err);
    for (size_t next = 0; status == HUDIC_OK && next < base.count && logs.count;)
        status = match_piece(join, writer, &base, &next, &logs, err);
    hudic_free(base.items);
    hudic_free(logs.items);
    return status;
}

hudic_status hudic_base_join_match(hudic_base_join *join, size_t writer, hudic_error *err) {
    const hudic_partitions_config *config = &join->base_keys.config;
    for (size_t i = writer; i < config->count && !join->source->all.range.overflowed;
         i += config->writers)
        HUDIC_TRY(match_partition(join, writer, i, err));
    return hudic_partitions_flush(&join->matches, writer, err);
}

/* ---- Finding ---- */

static hudic_status load_matches(const hudic_base_join *join, hudic_partition_chunk chunk,
                                 hudic_match_window *window, hudic_error *err) {
    hudic_column batch = {0};
    hudic_status status = hudic_spill_group_read(chunk.group, chunk.index, NULL, &batch, err);
    uint64_t first = window->index * join->window_size;
    for (size_t i = 0; status == HUDIC_OK && i < batch.length; i++) {
        uint64_t number = ((const uint64_t *)batch.children[MATCH_NUMBER].values)[i];
        uint32_t row = ((const uint32_t *)batch.children[MATCH_ROW].values)[i];
        window->base_rows[number - first] = HUDIC_MIN(window->base_rows[number - first], row);
    }
    hudic_column_release(&batch);
    return status;
}

static hudic_status load_window(const hudic_base_join *join, uint64_t index,
                                hudic_match_window *window, hudic_error *err) {
    hudic_context *ctx = join->source->config.ctx;
    if (!HUDIC_RESERVE(ctx, window->base_rows, join->window_size)) return hudic_no_memory(ctx, err);
    memset(window->base_rows, 0xff, join->window_size * sizeof *window->base_rows);
    window->index = index;
    hudic_chunk_list chunks;
    hudic_status status = hudic_partitions_list(&join->matches, index, index + 1, &chunks, err);
    for (size_t i = 0; status == HUDIC_OK && i < chunks.count; i++)
        status = load_matches(join, chunks.items[i], window, err);
    hudic_free(chunks.items);
    return status;
}

hudic_status hudic_base_join_find(const hudic_base_join *join, hudic_match_window *window,
                                  const hudic_keyed_batch *keyed, uint32_t *base_rows,
                                  hudic_error *err) {
    uint64_t first = first_number_of(join, keyed->source), size = join->window_size;
    for (size_t i = 0; i < keyed->keys.length; i++) {
        uint64_t number = first + hudic_keyed_batch_row(keyed, i);
        if (!window->base_rows || number - window->index * size >= size)
            HUDIC_TRY(load_window(join, number / size, window, err));
        base_rows[i] = window->base_rows[number - window->index * size];
    }
    return HUDIC_OK;
}
