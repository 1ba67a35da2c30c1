#include "reader/spill/log_spill.h"

#include "base/dcheck.h"
#include "reader/buffered_input.h"
#include "reader/spill/base_join.h"
#include "reader/spill/chunk.h"

#define HALF (HUDIC_BUCKETS / 2)
#define KEY_ROW_BYTES 64 /* of a spilled row that has only the merger's columns, about */
#define SLOT_BYTES 48    /* what a streaming merge holds for a key, beside the key */

typedef enum { OPENED, BASE_KEYS, LOG_KEYS, MATCH, RECORDS, READY, ABANDONED } spill_state;

/* The records of some buckets, with all the columns that are read or only with the merger's. It
 * is zeroed if it has no bucket. */
typedef struct {
    hudic_spilled_layout layout;
    hudic_partitions partitions;
} record_set;

enum { WHOLE_ROWS, KEY_ROWS, RECORD_SETS };

struct hudic_log_spill {
    hudic_pass *pass;
    spill_state state;
    hudic_arena arena;
    hudic_spill_source source;
    hudic_base_join join;
    record_set sets[RECORD_SETS];
    uint32_t first_key_bucket; /* KEY_ROWS has the buckets from here on */
    size_t partition_count;    /* of each set */
    uint64_t *whole_records;   /* for KEY_ROWS: a bit for each record of the slice */

    hudic_row_source *chunks; /* of the current pass */
    size_t chunk_count;
};

static bool joins_base(const hudic_open_slice *slice) {
    return slice->match_mode == HUDIC_MATCH_RECORD_KEY && slice->base_rows;
}

/* The first bucket from which each row of the result is a base row or a record as it is stored, and
 * need not be in the place of a base row. */
static uint32_t first_key_bucket(const hudic_open_slice *slice) {
    const hudic_reader *reader = slice->reader;
    bool assembles =
        !hudic_merger_streams(reader->merger) || hudic_merger_combines_versions(reader->merger);
    for (size_t i = 0; i < slice->block_count; i++)
        assembles |= slice->blocks[i].present != NULL;
    if (assembles) return HUDIC_BUCKETS;
    if (!reader->keeps_base_order || !slice->base_rows) return 0;
    return joins_base(slice) ? HALF : HUDIC_BUCKETS;
}

static record_set *set_of(hudic_log_spill *spill, uint32_t bucket) {
    return &spill->sets[bucket < spill->first_key_bucket ? WHOLE_ROWS : KEY_ROWS];
}

/* ---- Costs, which size the partitions and the passes ---- */

static hudic_row_cost record_cost(const hudic_reader *reader) {
    return hudic_merger_streams(reader->merger) ? (hudic_row_cost){SLOT_BYTES, 1}
                                                : hudic_buffered_row_cost();
}

static uint64_t base_row_cost(const hudic_open_slice *slice) {
    if (hudic_merger_streams(slice->reader->merger) || !slice->base_rows) return 0;
    hudic_row_cost cost = hudic_buffered_row_cost();
    return cost.per_row +
           cost.per_byte * hudic_row_source_row_bytes(&slice->base, slice->reader->merge_mask);
}

static size_t choose_partition_count(const hudic_log_spill *spill) {
    const hudic_open_slice *slice = spill->source.slice;
    uint64_t versions = hudic_spill_source_versions(&spill->source);
    uint64_t bytes = 0;
    for (size_t i = 0; spill->first_key_bucket && i < slice->block_count; i++)
        bytes += slice->blocks[i].rows *
                 hudic_row_source_row_bytes(&slice->blocks[i], slice->reader->merge_mask);
    if (spill->first_key_bucket == HALF)
        bytes = bytes / (versions + 1) *
                HUDIC_MIN(hudic_partitions_row_count(&spill->join.matches), versions);
    bytes += versions * KEY_ROW_BYTES;
    hudic_row_cost cost = record_cost(slice->reader);
    return hudic_partitions_count_for(bytes,
                                      versions * cost.per_row + bytes * cost.per_byte +
                                          slice->base_rows * base_row_cost(slice),
                                      spill->source.room, spill->source.config.memory);
}

static hudic_status plan_passes(hudic_log_spill *spill, hudic_error *err) {
    const hudic_open_slice *slice = spill->source.slice;
    size_t count = spill->partition_count;
    uint64_t *costs = hudic_arena_alloc(&spill->arena, count, sizeof *costs);
    if (!costs) return hudic_no_memory(spill->arena.ctx, err);
    hudic_row_cost cost = record_cost(slice->reader);
    for (size_t i = 0; i < RECORD_SETS; i++)
        hudic_partitions_add_costs(&spill->sets[i].partitions, cost.per_row, cost.per_byte, costs);
    size_t with_base = joins_base(slice) ? count / 2 : count;
    uint64_t of_base = slice->base_rows * base_row_cost(slice) / with_base;
    for (size_t i = 0; i < with_base; i++)
        costs[i] += of_base;
    hudic_passes_follow(&spill->pass->range,
                        (hudic_partition_costs){costs, count, spill->source.room / 4 * 3,
                                                slice->reader->min_passes});
    spill->pass->is_spilled = spill->pass->goes_by_rows = true;
    return HUDIC_OK;
}

/* ---- RECORDS ---- */

static hudic_status lay_out(hudic_log_spill *spill, const uint8_t *mask,
                            hudic_spilled_layout *layout, hudic_error *err) {
    const hudic_open_slice *slice = spill->source.slice;
    const hudic_reader *reader = slice->reader;
    size_t count = reader->schema.child_count;
    hudic_field *fields =
        hudic_arena_alloc(&spill->arena, count + HUDIC_SPILLED_EXTRAS, sizeof *fields);
    *layout = (hudic_spilled_layout){
        .slice = slice,
        .mask = mask,
        .identity = hudic_arena_alloc(&spill->arena, count, sizeof *layout->identity)};
    if (!fields || !layout->identity) return hudic_no_memory(reader->ctx, err);
    for (size_t i = 0; i < count; i++) {
        layout->identity[i] = i;
        if (layout->mask[i]) fields[layout->column_count++] = reader->schema.children[i];
    }
    hudic_field *extras = fields + layout->column_count;
    extras[HUDIC_SPILLED_KEY] = *hudic_field_of(
        slice->match_mode == HUDIC_MATCH_RECORD_KEY ? HUDIC_TYPE_STRING : HUDIC_TYPE_INT64);
    extras[HUDIC_SPILLED_ORIGIN] = *hudic_field_of(HUDIC_TYPE_UINT64);
    extras[HUDIC_SPILLED_TAG] = *hudic_field_of(HUDIC_TYPE_UINT32);
    layout->schema = hudic_struct_field(fields, layout->column_count + HUDIC_SPILLED_EXTRAS);
    return HUDIC_OK;
}

static hudic_status open_set(hudic_log_spill *spill, const uint8_t *mask, record_set *set,
                             hudic_error *err) {
    HUDIC_TRY(lay_out(spill, mask, &set->layout, err));
    hudic_partitions_config config = spill->source.config;
    config.schema = &set->layout.schema;
    config.count = spill->partition_count;
    if (spill->first_key_bucket == HALF) config.memory /= 2;
    return hudic_partitions_open(&config, &set->partitions, err);
}

static hudic_status open_records(hudic_log_spill *spill, hudic_error *err) {
    const hudic_open_slice *slice = spill->source.slice;
    const hudic_reader *reader = slice->reader;
    spill->first_key_bucket = first_key_bucket(slice);
    spill->partition_count = choose_partition_count(spill);
    if (spill->first_key_bucket)
        HUDIC_TRY(open_set(spill, reader->merge_mask, &spill->sets[WHOLE_ROWS], err));
    if (spill->first_key_bucket == HUDIC_BUCKETS) return HUDIC_OK;
    spill->whole_records =
        hudic_arena_alloc(&spill->arena, slice->record_count / 64 + 1, sizeof(uint64_t));
    if (!spill->whole_records) return hudic_no_memory(spill->arena.ctx, err);
    return open_set(spill, hudic_merger_columns(reader->merger, HUDIC_BATCH_CHANGES),
                    &spill->sets[KEY_ROWS], err);
}

typedef struct {
    hudic_log_spill *spill;
    size_t index;
    hudic_match_window window;
} record_writer;

/* `room` has a number for each row. */
static hudic_status find_buckets(record_writer *writer, const hudic_keyed_batch *keyed,
                                 uint32_t *room, uint32_t *buckets, hudic_error *err) {
    const hudic_pass *pass = writer->spill->pass;
    const hudic_open_slice *slice = pass->slice;
    size_t count = keyed->keys.length;
    if (slice->match_mode != HUDIC_MATCH_RECORD_KEY) {
        uint64_t total = hudic_pass_row_numbers(slice);
        for (size_t i = 0; i < count; i++)
            buckets[i] = hudic_bucket_of_row(((const uint64_t *)keyed->keys.values)[i], total);
        return HUDIC_OK;
    }
    hudic_passes_key_buckets(&pass->range, &keyed->keys, buckets);
    if (!joins_base(slice)) return HUDIC_OK;
    HUDIC_TRY(hudic_base_join_find(&writer->spill->join, &writer->window, keyed, room, err));
    for (size_t i = 0; i < count; i++)
        buckets[i] = room[i] == HUDIC_NO_BASE_ROW
                         ? HALF + buckets[i] / 2
                         : hudic_bucket_of_row(room[i], slice->base_rows) / 2;
    return HUDIC_OK;
}

/* Shares the key and the reader's columns. Those that a delete lacks are null. */
static hudic_status share_columns(const hudic_spilled_layout *layout,
                                  const hudic_keyed_batch *keyed, hudic_column *to,
                                  hudic_error *err) {
    const hudic_reader *reader = layout->slice->reader;
    for (size_t i = 0; i < reader->schema.child_count; i++) {
        const hudic_column *column = &keyed->rows.children[i];
        if (!layout->mask[i]) continue;
        if (column->field) {
            HUDIC_TRY(hudic_column_share(reader->ctx, column, to, err));
        } else {
            HUDIC_TRY(hudic_column_init(reader->ctx, &reader->schema.children[i], to, err));
            HUDIC_TRY(hudic_column_append_nulls(reader->ctx, to, keyed->rows.length, err));
        }
        to++;
    }
    return hudic_column_share(reader->ctx, &keyed->keys, &to[HUDIC_SPILLED_KEY], err);
}

/* `marks` has room for a byte for each row. */
static hudic_status fill_batch(hudic_log_spill *spill, const record_set *set,
                               const hudic_keyed_batch *keyed, const uint32_t *buckets,
                               uint8_t *marks, hudic_spill_batch *out, hudic_error *err) {
    const hudic_spilled_layout *layout = &set->layout;
    size_t count = keyed->rows.length;
    HUDIC_TRY(hudic_spill_batch_init(spill->arena.ctx, &layout->schema,
                                     layout->column_count + HUDIC_SPILLED_ORIGIN, count, out, err));
    hudic_column *extras = out->batch.children + layout->column_count;
    uint64_t *origins = (uint64_t *)extras[HUDIC_SPILLED_ORIGIN].values;
    uint32_t *tags = (uint32_t *)extras[HUDIC_SPILLED_TAG].values;
    uint64_t block = (uint64_t)(keyed->source - spill->source.slice->blocks);
    for (size_t i = 0; i < count; i++) {
        marks[i] = set_of(spill, buckets[i]) == set &&
                   hudic_passes_will_cover(&spill->pass->range, buckets[i]);
        origins[i] = block << 32 | hudic_keyed_batch_row(keyed, i);
        tags[i] = buckets[i] | (keyed->flags ? (uint32_t)keyed->flags[i] << HUDIC_BUCKET_BITS : 0);
        out->groups[i] = hudic_partition_of_bucket(&set->partitions, buckets[i]);
    }
    HUDIC_TRY(share_columns(layout, keyed, out->batch.children, err));
    return memchr(marks, 0, count) ? hudic_partitions_sort(&set->partitions, out, marks, err)
                                   : HUDIC_OK;
}

static hudic_status spill_batch(void *state, hudic_keyed_batch *keyed, hudic_error *err) {
    record_writer *writer = state;
    hudic_log_spill *spill = writer->spill;
    uint32_t *buckets = hudic_alloc(spill->arena.ctx, keyed->rows.length, 2 * sizeof *buckets);
    if (!buckets) return hudic_no_memory(spill->arena.ctx, err);
    uint32_t *room = buckets + keyed->rows.length;
    hudic_status status = find_buckets(writer, keyed, room, buckets, err);
    for (record_set *set = spill->sets; status == HUDIC_OK && set < spill->sets + RECORD_SETS;
         set++) {
        if (!set->layout.mask) continue;
        hudic_spill_batch out;
        status = fill_batch(spill, set, keyed, buckets, (uint8_t *)room, &out, err);
        if (status == HUDIC_OK)
            status = hudic_partitions_add(&set->partitions, writer->index, &out, err);
        hudic_spill_batch_release(&out);
    }
    hudic_free(buckets);
    return status;
}

static hudic_status spill_records(hudic_log_spill *spill, size_t index,
                                  hudic_decode_scratch *scratch, hudic_error *err) {
    record_writer writer = {.spill = spill, .index = index};
    hudic_status status = hudic_spill_source_read(
        &spill->source, index, scratch, set_of(spill, 0)->layout.mask, spill_batch, &writer, err);
    hudic_free(writer.window.base_rows);
    for (size_t i = 0; status == HUDIC_OK && i < RECORD_SETS; i++)
        if (spill->sets[i].layout.mask)
            status = hudic_partitions_flush(&spill->sets[i].partitions, index, err);
    return status;
}

/* ---- The stages ---- */

hudic_status hudic_log_spill_open(hudic_pass *pass, hudic_log_spill **out, hudic_error *err) {
    hudic_context *ctx = pass->slice->reader->ctx;
    *out = hudic_calloc(ctx, 1, sizeof **out);
    if (!*out) return hudic_no_memory(ctx, err);
    (*out)->pass = pass;
    (*out)->arena.ctx = ctx;
    hudic_spill_source_init(pass->slice, &(*out)->source);
    hudic_passes_rewind(&pass->range);
    return HUDIC_OK;
}

static void release(hudic_log_spill *spill) {
    hudic_log_spill_end_pass(spill);
    hudic_base_join_close(&spill->join);
    for (size_t i = 0; i < RECORD_SETS; i++)
        hudic_partitions_close(&spill->sets[i].partitions);
    hudic_arena_release(&spill->arena);
}

void hudic_log_spill_close(hudic_log_spill *spill) {
    if (!spill) return;
    release(spill);
    hudic_free(spill);
}

static hudic_status give_up_without_room(hudic_log_spill *spill, hudic_status status) {
    if (!hudic_partitions_lack_room(&spill->sets[WHOLE_ROWS].partitions, status) &&
        !hudic_partitions_lack_room(&spill->sets[KEY_ROWS].partitions, status) &&
        !hudic_base_join_lacks_room(&spill->join, status))
        return status;
    spill->source.all.range.overflowed = true;
    return HUDIC_OK;
}

static hudic_status enter_next_state(hudic_log_spill *spill, hudic_error *err) {
    if (spill->state == OPENED && !joins_base(spill->source.slice)) spill->state = MATCH;
    spill->state = (spill_state)(spill->state + 1);
    if (spill->state == BASE_KEYS) return hudic_base_join_open(&spill->source, &spill->join, err);
    if (spill->state == RECORDS) {
        hudic_base_join_end_matching(&spill->join);
        return open_records(spill, err);
    }
    if (spill->state != READY) return HUDIC_OK;
    hudic_base_join_close(&spill->join);
    return plan_passes(spill, err);
}

/* What a writer holds in the current stage, beside the rows that it has not spilled yet. */
static size_t writer_bytes(hudic_log_spill *spill) {
    const hudic_open_slice *slice = spill->source.slice;
    const hudic_reader *reader = slice->reader;
    const uint8_t *mask =
        spill->state == RECORDS ? set_of(spill, 0)->layout.mask : reader->key_mask;
    size_t cursor = spill->state == BASE_KEYS
                        ? hudic_row_cursor_bytes(&slice->base, mask)
                        : hudic_block_cursor_bytes(slice->blocks, slice->block_count, mask);
    return cursor + 2 * reader->batch_bytes;
}

hudic_status hudic_log_spill_advance(hudic_log_spill *spill, hudic_stage *next, hudic_error *err) {
    HUDIC_DCHECK(spill->state < READY);
    const atomic_bool *gives_up = &spill->source.all.range.overflowed;
    if (!*gives_up) HUDIC_TRY(give_up_without_room(spill, enter_next_state(spill, err)));
    if (*gives_up) {
        spill->state = ABANDONED;
        release(spill);
    }
    *next = (hudic_stage){0};
    if (spill->state < READY)
        *next = (hudic_stage){.items = spill->source.config.writers,
                              .local_state_bytes = writer_bytes(spill)};
    return HUDIC_OK;
}

static hudic_status run_writer(hudic_log_spill *spill, hudic_decode_scratch *scratch, size_t writer,
                               hudic_error *err) {
    if (spill->state == BASE_KEYS)
        return hudic_base_join_spill_base_keys(&spill->join, writer, scratch, err);
    if (spill->state == LOG_KEYS)
        return hudic_base_join_spill_log_keys(&spill->join, writer, scratch, err);
    if (spill->state == MATCH) return hudic_base_join_match(&spill->join, writer, err);
    return spill_records(spill, writer, scratch, err);
}

hudic_status hudic_log_spill_step(hudic_log_spill *spill, hudic_decode_scratch *scratch,
                                  size_t item, hudic_error *err) {
    return give_up_without_room(spill, run_writer(spill, scratch, item, err));
}

/* ---- Passes ---- */

static hudic_status open_chunks(hudic_log_spill *spill, const hudic_chunk_list *list,
                                hudic_error *err) {
    hudic_pass *pass = spill->pass;
    spill->chunks = hudic_alloc(pass->budget, list->count, sizeof *spill->chunks);
    if (!spill->chunks) return hudic_no_memory(pass->budget, err);
    pass->record_count = 0;
    for (size_t i = 0; i < list->count; i++) {
        HUDIC_TRY(hudic_spilled_chunk_open(pass->budget, &set_of(spill, pass->range.first)->layout,
                                           list->items[i], (uint32_t)pass->record_count,
                                           &spill->chunks[spill->chunk_count++], err));
        pass->record_count += spill->chunks[i].rows;
        if (pass->record_count > INT32_MAX)
            return HUDIC_FAIL(err, HUDIC_TOO_LARGE, "one merge is limited to 2^31 rows");
    }
    pass->blocks = spill->chunks;
    pass->block_count = spill->chunk_count;
    return HUDIC_OK;
}

hudic_status hudic_log_spill_start_pass(hudic_log_spill *spill, hudic_error *err) {
    HUDIC_DCHECK(spill->state == READY && !spill->chunks);
    hudic_chunk_list list;
    const hudic_passes *range = &spill->pass->range;
    HUDIC_DCHECK(set_of(spill, range->first) == set_of(spill, range->end - 1));
    hudic_status status =
        hudic_partitions_list_pass(&set_of(spill, range->first)->partitions, range, &list, err);
    if (status == HUDIC_OK) status = open_chunks(spill, &list, err);
    hudic_free(list.items);
    return status;
}

void hudic_log_spill_end_pass(hudic_log_spill *spill) {
    while (spill->chunk_count)
        hudic_row_source_close(&spill->chunks[--spill->chunk_count]);
    hudic_free(spill->chunks);
    spill->chunks = NULL;
}

/* If the pass overflows after some records are marked, its halves mark the same ones again. */
hudic_status hudic_log_spill_direct_emitter(hudic_log_spill *spill, hudic_emitter *emitter,
                                            hudic_error *err) {
    const hudic_open_slice *slice = spill->source.slice;
    if (spill->pass->range.first < spill->first_key_bucket)
        return hudic_emitter_use_blocks(emitter, spill->chunks, spill->chunk_count, err);
    HUDIC_DCHECK(!emitter->result->needed_records);
    for (size_t i = 0; i < spill->chunk_count; i++)
        HUDIC_TRY(hudic_spilled_chunk_mark(&spill->chunks[i], emitter->whole_records,
                                           spill->whole_records, err));
    emitter->whole_records = spill->whole_records;
    return hudic_emitter_use_blocks(
        emitter, slice->blocks, hudic_passes_is_last(&spill->pass->range) ? slice->block_count : 0,
        err);
}
