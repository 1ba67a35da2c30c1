#include "reader/keyed_batch.h"

#include <inttypes.h>

#include "reader/key_lookup.h"
#include "reader/source/format.h"
#include "reader/spill/chunk.h"

#define WITHOUT_POSITIONS "; set hoodie.merge.use.record.positions=false to merge by key"

void hudic_keyed_batch_release(hudic_keyed_batch *keyed) {
    hudic_free(keyed->picked);
    hudic_free(keyed->flags);
    hudic_column_release(&keyed->keys);
    hudic_column_release(&keyed->rows);
    *keyed = (hudic_keyed_batch){0};
}

static hudic_status check_position_count(const hudic_column *positions, size_t count,
                                         hudic_error *err) {
    if (positions->length == count) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_CORRUPT,
                      "it has %zu row positions for %zu records" WITHOUT_POSITIONS,
                      positions->length, count);
}

/* The block has `count` records, or unless `is_exact` at most so many. */
static hudic_status read_positions(const hudic_pass *pass, const hudic_row_source *block,
                                   size_t count, bool is_exact, hudic_column *out,
                                   hudic_error *err) {
    hudic_context *ctx = pass->slice->reader->ctx;
    out->field = hudic_field_of(HUDIC_TYPE_INT64);
    /* A columnar block's count is not bounded by its size, and a few runs of positions could fill
     * it. */
    if (block->format && block->format->is_columnar && count > pass->slice->base.rows)
        return HUDIC_FAIL(err, HUDIC_CORRUPT,
                          "it changes %zu rows of %s, which has %zu" WITHOUT_POSITIONS, count,
                          pass->slice->base.path, pass->slice->base.rows);
    HUDIC_TRY(hudic_log_positions(ctx, block->block, count, out, err));
    if (is_exact) HUDIC_TRY(check_position_count(out, count, err));
    uint64_t last = out->length ? ((const uint64_t *)out->values)[out->length - 1] : 0;
    if (!out->length || last < pass->slice->base.rows) return HUDIC_OK;
    return HUDIC_FAIL(err, HUDIC_CORRUPT,
                      "it changes row %" PRIu64 " of %s, which has %zu rows" WITHOUT_POSITIONS,
                      last, pass->slice->base.path, pass->slice->base.rows);
}

/* Makes the keys of rows that are not matched by record key: positions, or unique numbers. */
static hudic_status number_rows(const hudic_pass *pass, hudic_row_cursor *cursor, size_t count,
                                hudic_keyed_batch *keyed, hudic_error *err) {
    const hudic_row_source *source = cursor->source;
    keyed->keys.field = hudic_field_of(HUDIC_TYPE_INT64);
    if (source->block && pass->slice->match_mode == HUDIC_MATCH_POSITION) {
        if (!cursor->positions.field)
            HUDIC_TRY(hudic_row_source_add_error_context(
                source, read_positions(pass, source, source->rows, true, &cursor->positions, err),
                err));
        return hudic_column_append_range(pass->budget, &keyed->keys, &cursor->positions,
                                         keyed->first, count, err);
    }
    HUDIC_TRY(hudic_column_reserve(pass->budget, &keyed->keys, count, err));
    uint64_t first = keyed->first + (source->block ? pass->slice->base.rows + source->first_id : 0);
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)keyed->keys.values)[i] = first + i;
    keyed->keys.length = count;
    return HUDIC_OK;
}

/* Sets `picked` to the rows of this pass and lookup, and drops the others. `looked_up` are their
 * record keys, or NULL without a lookup. */
static hudic_status pick(const hudic_pass *pass, const hudic_column *looked_up,
                         hudic_keyed_batch *keyed, hudic_error *err) {
    size_t count = keyed->keys.length;
    uint8_t *marks = hudic_alloc(pass->budget, count, 1);
    uint32_t *rows = hudic_alloc(pass->budget, count, sizeof *rows);
    hudic_status status = marks && rows ? HUDIC_OK : hudic_no_memory(pass->budget, err);
    if (status == HUDIC_OK) memset(marks, 1, count);
    if (status == HUDIC_OK && looked_up)
        status = hudic_key_table_mark(pass->slice->reader->ctx, pass->slice->lookup, looked_up,
                                      marks, err);
    if (status == HUDIC_OK && !hudic_passes_is_only(&pass->range))
        status = hudic_pass_mark(pass, keyed->kind, &keyed->keys, marks, err);
    if (status == HUDIC_OK) {
        count = hudic_marked_rows(marks, count, rows);
        keyed->picked = hudic_alloc(pass->budget, count, sizeof *rows);
        if (!keyed->picked) status = hudic_no_memory(pass->budget, err);
    }
    if (status == HUDIC_OK) {
        memcpy(keyed->picked, rows, count * sizeof *rows);
        status = hudic_column_keep(pass->budget, &keyed->keys, rows, count, err);
    }
    if (status == HUDIC_OK) status = hudic_batch_keep(pass->budget, &keyed->rows, rows, count, err);
    hudic_free(marks);
    hudic_free(rows);
    return status;
}

/* Reads the key columns, and those of `also` with them. */
static hudic_status read_record_keys(const hudic_pass *pass, hudic_row_cursor *cursor,
                                     hudic_decode_scratch *scratch, const uint8_t *also,
                                     hudic_keyed_batch *keyed, hudic_column *keys,
                                     hudic_error *err) {
    const hudic_reader *reader = pass->slice->reader;
    hudic_selection all = {keyed->first, NULL, keyed->rows.length};
    uint8_t *mask = hudic_alloc(reader->ctx, reader->schema.child_count, 1);
    if (!mask) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < reader->schema.child_count; i++)
        mask[i] = reader->key_mask[i] | also[i];
    hudic_status status =
        hudic_row_cursor_read(pass->budget, cursor, scratch, &all, mask, &keyed->rows, err);
    hudic_free(mask);
    HUDIC_TRY(status);
    status = hudic_keys_of_batch(pass->budget, reader, &keyed->rows, keys, err);
    return hudic_row_source_add_error_context(cursor->source, status, err);
}

static void drop_other_columns(hudic_column *batch, const uint8_t *mask) {
    for (size_t i = 0; i < batch->field->child_count; i++)
        if (!mask[i]) hudic_column_release(&batch->children[i]);
}

hudic_status hudic_keyed_batch_read(const hudic_pass *pass, hudic_row_cursor *cursor,
                                    hudic_decode_scratch *scratch, uint64_t first, size_t count,
                                    const uint8_t *mask, hudic_keyed_batch *out, hudic_error *err) {
    const hudic_reader *reader = pass->slice->reader;
    const hudic_row_source *source = cursor->source;
    hudic_match_mode match_mode = pass->slice->match_mode;
    *out = (hudic_keyed_batch){.source = source,
                               .kind = source->block ? HUDIC_BATCH_CHANGES : HUDIC_BATCH_SETTLED,
                               .first = first,
                               .first_id = source->first_id + (uint32_t)first};
    HUDIC_TRY(hudic_batch_init(pass->budget, &reader->schema, count, &out->rows, err));
    /* Base rows that only probe the merge need no selection, since no other key can match. */
    bool may_pick = source->block || mask != reader->no_columns;
    bool looks_up = may_pick && pass->slice->lookup && match_mode != HUDIC_MATCH_NONE;
    bool picks = looks_up || (may_pick && !hudic_passes_is_only(&pass->range));
    hudic_column beside = {0}; /* record keys, where they are not the merger's keys */
    hudic_column *record_keys = match_mode == HUDIC_MATCH_RECORD_KEY ? &out->keys : &beside;
    hudic_status status = HUDIC_OK;
    if (match_mode == HUDIC_MATCH_RECORD_KEY || looks_up)
        status = read_record_keys(pass, cursor, scratch, picks ? reader->no_columns : mask, out,
                                  record_keys, err);
    drop_other_columns(&out->rows, mask);
    if (status == HUDIC_OK && match_mode != HUDIC_MATCH_RECORD_KEY)
        status = number_rows(pass, cursor, count, out, err);
    if (status == HUDIC_OK && picks) status = pick(pass, looks_up ? record_keys : NULL, out, err);
    hudic_column_release(&beside);
    HUDIC_TRY(status);
    hudic_selection selection = hudic_selection_of(first, out->picked, out->rows.length);
    return hudic_row_cursor_read(pass->budget, cursor, scratch, &selection, mask, &out->rows, err);
}

/* Puts `values` at `path`, inside structs whose other members are null. */
static hudic_status place_ordering(hudic_context *ctx, hudic_column *batch, const hudic_path *path,
                                   const hudic_column *values, hudic_error *err) {
    hudic_column *column = &batch->children[path->steps[0]];
    if (!column->field) {
        HUDIC_TRY(hudic_column_init(ctx, &batch->field->children[path->steps[0]], column, err));
        if (path->depth > 1) HUDIC_TRY(hudic_column_append_nulls(ctx, column, batch->length, err));
    }
    for (size_t i = 1; i < path->depth; i++) {
        hudic_free(column->valid);
        column->valid = NULL;
        column = &column->children[path->steps[i]];
    }
    const hudic_field *field = column->field;
    hudic_column_release(column);
    HUDIC_TRY(hudic_column_share(ctx, values, column, err));
    column->field = field;
    return HUDIC_OK;
}

typedef struct {
    const hudic_pass *pass;
    const hudic_row_source *block;
    hudic_keyed_batch_consumer take;
    void *state;
    hudic_status taken;     /* the consumer's failure, which names its own source */
    size_t first;           /* the next entry */
    hudic_column positions; /* of all entries, once they are needed */
} delete_reader;

/* The number of entries is known only with the last, but each takes some of the block's bytes. */
static hudic_status take_positions(delete_reader *r, size_t count, bool is_last, hudic_column *out,
                                   hudic_error *err) {
    size_t end = r->first + count, max = is_last ? end : r->block->block->content_size;
    if (!r->positions.field)
        HUDIC_TRY(read_positions(r->pass, r->block, max, is_last, &r->positions, err));
    if (is_last || end > r->positions.length)
        HUDIC_TRY(check_position_count(&r->positions, end, err));
    out->field = r->positions.field;
    return hudic_column_append_range(r->pass->budget, out, &r->positions, r->first, count, err);
}

static hudic_status make_delete_batch(delete_reader *r, const hudic_log_deletes *deletes,
                                      bool is_last, hudic_keyed_batch *out, hudic_error *err) {
    const hudic_pass *pass = r->pass;
    const hudic_reader *reader = pass->slice->reader;
    hudic_merge_ordering ordering = hudic_merger_ordering(reader->merger);
    size_t count = deletes->keys.length;
    HUDIC_TRY(hudic_batch_init(pass->budget, &reader->schema, count, &out->rows, err));
    for (size_t i = 0; i < ordering.fields->child_count; i++)
        if (ordering.paths[i].depth)
            HUDIC_TRY(place_ordering(pass->budget, &out->rows, &ordering.paths[i],
                                     &deletes->ordering.children[i], err));
    if (deletes->keys.valid && memchr(deletes->keys.valid, 0, count))
        return HUDIC_FAIL(err, HUDIC_CORRUPT, "a delete has no key");
    HUDIC_TRY(pass->slice->match_mode == HUDIC_MATCH_POSITION
                  ? take_positions(r, count, is_last, &out->keys, err)
                  : hudic_column_share(pass->budget, &deletes->keys, &out->keys, err));
    if (pass->slice->lookup || !hudic_passes_is_only(&pass->range))
        HUDIC_TRY(pick(pass, pass->slice->lookup ? &deletes->keys : NULL, out, err));
    out->flags = hudic_alloc(pass->budget, out->rows.length, 1);
    if (!out->flags) return hudic_no_memory(pass->budget, err);
    for (size_t i = 0; i < out->rows.length; i++)
        out->flags[i] =
            deletes->unordered[out->picked ? out->picked[i] : i] ? HUDIC_ROW_UNORDERED : 0;
    return HUDIC_OK;
}

static hudic_status hand_over(hudic_keyed_batch *keyed, hudic_keyed_batch_consumer take,
                              void *state, hudic_error *err) {
    return keyed->rows.length ? take(state, keyed, err) : HUDIC_OK;
}

static hudic_status consume_deletes(void *state, const hudic_log_deletes *deletes, bool is_last,
                                    hudic_error *err) {
    delete_reader *r = state;
    if (r->pass->range.overflowed) return HUDIC_OK;
    hudic_keyed_batch keyed = {.source = r->block,
                               .kind = HUDIC_BATCH_DELETES,
                               .first = r->first,
                               .first_id = r->block->first_id};
    hudic_status status = hudic_check_cancelled(r->pass->budget, err);
    if (status == HUDIC_OK) status = make_delete_batch(r, deletes, is_last, &keyed, err);
    if (status == HUDIC_OK) status = r->taken = hand_over(&keyed, r->take, r->state, err);
    hudic_keyed_batch_release(&keyed);
    r->first += deletes->keys.length;
    return status;
}

static hudic_status read_deletes(delete_reader r, hudic_decode_scratch *scratch, hudic_error *err) {
    const hudic_reader *reader = r.pass->slice->reader;
    hudic_deletes_consumer consumer = {consume_deletes, &r, reader->batch_bytes};
    hudic_status status = hudic_log_deletes_visit(reader->ctx, r.block->file, r.block->block,
                                                  hudic_merger_ordering(reader->merger).fields,
                                                  scratch, &consumer, err);
    hudic_column_release(&r.positions);
    return r.taken != HUDIC_OK ? status : hudic_row_source_add_error_context(r.block, status, err);
}

static size_t keyed_batch_rows(const hudic_open_slice *slice, const hudic_row_source *block,
                               const uint8_t *mask) {
    size_t rows = hudic_batch_rows(block, mask);
    if (slice->match_mode != HUDIC_MATCH_RECORD_KEY) return rows;
    return HUDIC_MIN(rows, hudic_batch_rows(block, slice->reader->key_mask));
}

hudic_status hudic_keyed_batch_read_block(const hudic_pass *pass, const hudic_row_source *block,
                                          hudic_decode_scratch *scratch, const uint8_t *mask,
                                          hudic_keyed_batch_consumer take, void *state,
                                          hudic_error *err) {
    if (hudic_is_spilled_chunk(block))
        return hudic_spilled_chunk_read(pass, block, mask, take, state, err);
    if (block->block->type == HUDIC_BLOCK_DELETE)
        return read_deletes(
            (delete_reader){.pass = pass, .block = block, .take = take, .state = state}, scratch,
            err);
    hudic_row_cursor cursor = {.source = block};
    size_t step = keyed_batch_rows(pass->slice, block, mask), first = 0;
    hudic_status status = HUDIC_OK;
    for (; status == HUDIC_OK && first < block->rows && !pass->range.overflowed; first += step) {
        hudic_keyed_batch keyed;
        status = hudic_keyed_batch_read(pass, &cursor, scratch, first,
                                        HUDIC_MIN(step, block->rows - first), mask, &keyed, err);
        if (status == HUDIC_OK) status = hand_over(&keyed, take, state, err);
        hudic_keyed_batch_release(&keyed);
    }
    hudic_row_cursor_release(&cursor);
    return status;
}
