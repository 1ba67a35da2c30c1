/* The streaming merge. The merger's key index gives each distinct key of the logs a slot, and the
 * fold (fold/slots.h) keeps the key's winning version in that slot. A merged row's number is its
 * slot.
 *
 *   BUILDING -> PROBING -> APPLYING -> FINISHED      (or BUILDING -> FINISHED)
 *
 * BUILDING  Log batches are folded into the slots, one at a time in log order.
 * PROBING   The index is read-only. Each base batch keeps its rows that have a slot: its matches.
 * APPLYING  The index is freed. Each match meets its slot, which sets the slot's outcome.
 * FINISHED  The outcomes are summed up as the result. Nothing changes any more.
 *
 * A base batch goes from UNPROBED to PROBED, to SELECTED when repeated keys are out of its matches,
 * and to APPLIED when its matches have become its edits.
 *
 * 1. All log records are folded among themselves before any meets a base row, as in Hudi. Rules
 *    need not be associative, so the order matters.
 * 2. Of base rows with one key, only the first is merged, and the others stay as they are. Which is
 *    first is known only once all batches are probed, so no batch is selected while PROBING unless
 *    the keys are unique.
 * 3. So at most one base row meets a slot, and threads that work on different batches never write
 *    the same slot. Only `first_rows` is written by several at once.
 * 4. Every batch that has matches is APPLIED before the merge is FINISHED.
 * 5. A record is in one slot only, so it is never both a whole record and a needed one.
 * 6. Under a rule that appends, the slots stay empty and every log record is whole. */
#include <stdatomic.h>

#include "base/dcheck.h"
#include "base/text.h"
#include "column/arrow/arrow.h"
#include "merge/fold/gather.h"
#include "merge/registry.h"
#include "merge/stream_slots.h"

#define PREFETCH_DISTANCE 16

typedef enum { BUILDING, PROBING, APPLYING, FINISHED } merge_state;
typedef enum { UNPROBED, PROBED, SELECTED, APPLIED } batch_state;

typedef struct {
    batch_state state;
    uint32_t first_row;
    uint32_t *rows, *slot_ids;
    size_t count, merged_count;
} base_matches;

struct hudic_stream_merge {
    hudic_stream_merge_config config;
    merge_state state;
    const hudic_merger *merger; /* set while `index` is open */
    void *index;
    hudic_slots slots;
    _Atomic uint32_t *first_rows; /* for each slot, the first base row that has its key */

    hudic_merge_result result; /* points to the following */
    uint64_t *whole_records, *needed_records;
    uint32_t *needed_before; /* for each word of `needed_records`, the bits set before it */
    uint32_t *log_only_rows, *restarts;
    hudic_surviving_delete *deletes;

    base_matches matches[]; /* for each base batch */
};

struct hudic_prepared_batch {
    hudic_batch_kind kind;
    hudic_merge_attributes attributes;
    struct ArrowArray keys;
    const uint8_t *present;
    uint32_t first_id, *offsets;
};

hudic_status hudic_stream_merge_open_slots(const hudic_fold *fold,
                                           const hudic_stream_merge_config *config,
                                           hudic_stream_merge **out, hudic_error *err) {
    size_t size = sizeof **out + config->base_batch_count * sizeof(base_matches);
    hudic_stream_merge *merge = *out = hudic_calloc(config->ctx, 1, size);
    if (!merge) return hudic_no_memory(config->ctx, err);
    merge->config = *config;
    hudic_slots_init(config->ctx, fold, &merge->slots);
    merge->slots.lists_revivals = config->keeps_deletes;
    return HUDIC_OK;
}

hudic_status hudic_stream_merge_open(const hudic_merger *merger,
                                     const hudic_stream_merge_config *config,
                                     hudic_stream_merge **out, hudic_error *err) {
    HUDIC_DCHECK(hudic_merger_streams(merger));
    HUDIC_TRY(hudic_stream_merge_open_slots(merger->fold, config, out, err));
    hudic_error theirs = {0};
    hudic_status status = merger->index_open(merger, config->ctx, &(*out)->index, &theirs);
    if (status == HUDIC_OK) {
        (*out)->merger = merger;
    } else {
        hudic_stream_merge_close(*out);
        *out = NULL;
    }
    return hudic_plugin_wrap_error(status, &theirs, "merger", merger->name, err);
}

static void close_index(hudic_stream_merge *merge) {
    if (merge->merger) merge->merger->index_close(merge->index);
    merge->merger = NULL;
}

void hudic_stream_merge_close(hudic_stream_merge *merge) {
    if (!merge) return;
    close_index(merge);
    for (size_t i = 0; i < merge->config.base_batch_count; i++) {
        hudic_free(merge->matches[i].rows);
        hudic_free(merge->matches[i].slot_ids);
    }
    hudic_free((void *)merge->first_rows);
    hudic_free(merge->whole_records);
    hudic_free(merge->needed_records);
    hudic_free(merge->needed_before);
    hudic_free(merge->log_only_rows);
    hudic_free(merge->deletes);
    hudic_free(merge->restarts);
    hudic_slots_release(&merge->slots);
    hudic_free(merge);
}

hudic_slots *hudic_stream_merge_slots(hudic_stream_merge *merge) {
    return &merge->slots;
}

/* ---- Sets of records ---- */

static size_t record_words(const hudic_stream_merge *merge) {
    return merge->config.record_count / 64 + 1;
}

static hudic_status ensure_records(const hudic_stream_merge *merge, uint64_t **records,
                                   hudic_error *err) {
    if (!*records)
        *records = hudic_calloc(merge->config.ctx, record_words(merge), sizeof **records);
    return *records ? HUDIC_OK : hudic_no_memory(merge->config.ctx, err);
}

static void mark_record(uint64_t *records, uint32_t id) {
    records[id / 64] |= UINT64_C(1) << id % 64;
}

size_t hudic_records_list(const uint64_t *records, uint32_t first, uint32_t count, uint32_t *rows) {
    size_t found = 0;
    for (size_t word = first / 64; word * 64 < (size_t)first + count; word++) {
        for (uint64_t left = records[word]; left; left &= left - 1) {
            uint32_t row = (uint32_t)(word * 64 + (size_t)__builtin_ctzll(left)) - first;
            if (row < count) rows[found++] = row;
        }
    }
    return found;
}

/* ---- Building ---- */

hudic_status hudic_stream_merge_prepare(const hudic_stream_merge *merge,
                                        const hudic_log_batch *batch, hudic_prepared_batch **out,
                                        hudic_error *err) {
    HUDIC_DCHECK(merge->state == BUILDING && batch->kind != HUDIC_BATCH_SETTLED);
    hudic_context *ctx = merge->config.ctx;
    hudic_prepared_batch *prepared = hudic_alloc(ctx, 1, sizeof *prepared);
    *out = NULL;
    if (!prepared) return hudic_no_memory(ctx, err);
    *prepared = (hudic_prepared_batch){.kind = batch->kind,
                                       .present = batch->present,
                                       .first_id = batch->first_id,
                                       .offsets = hudic_retain(batch->offsets)};
    hudic_status status = hudic_column_export(ctx, batch->keys, &prepared->keys, err);
    if (status == HUDIC_OK)
        status = hudic_merge_attributes_prepare(ctx, merge->slots.fold, batch->kind, batch->rows,
                                                batch->flags, &prepared->attributes, err);
    if (status == HUDIC_OK)
        *out = prepared;
    else
        hudic_prepared_batch_release(prepared);
    return status;
}

void hudic_prepared_batch_release(hudic_prepared_batch *batch) {
    if (!batch) return;
    hudic_merge_attributes_release(&batch->attributes);
    if (batch->keys.release) batch->keys.release(&batch->keys);
    hudic_free(batch->offsets);
    hudic_free(batch);
}

static bool appends(const hudic_stream_merge *merge) {
    return merge->slots.fold->config.rule_flags.appends;
}

hudic_status hudic_stream_merge_add_slots(hudic_stream_merge *merge, hudic_batch_kind kind,
                                          const hudic_slot_changes *changes, hudic_error *err) {
    HUDIC_DCHECK(merge->state == BUILDING);
    if (!appends(merge)) return hudic_slots_add(&merge->slots, changes, err);
    HUDIC_TRY(ensure_records(merge, &merge->whole_records, err));
    for (size_t i = 0; kind == HUDIC_BATCH_CHANGES && i < changes->attributes->count; i++)
        if (!changes->slot_ids || changes->slot_ids[i] != HUDIC_SLOT_SKIP)
            mark_record(merge->whole_records, hudic_change_id(changes, i));
    return HUDIC_OK;
}

static hudic_status out_of_range(const hudic_merger *merger, const char *function, uint32_t slot_id,
                                 hudic_error *err) {
    return HUDIC_FAIL(err, HUDIC_PLUGIN, "merger %s: %s gave the slot %u, which is out of range",
                      merger->name, function, slot_id);
}

static hudic_status index_keys(hudic_stream_merge *merge, const struct ArrowArray *keys,
                               size_t count, uint32_t *slot_ids, hudic_error *err) {
    const hudic_merger *merger = merge->merger;
    hudic_error theirs = {0};
    hudic_status status = merger->index_add(merge->index, keys, slot_ids, &theirs);
    HUDIC_TRY(hudic_plugin_wrap_error(status, &theirs, "merger", merger->name, err));
    uint32_t greatest = 0;
    for (size_t i = 0; i < count; i++)
        greatest = HUDIC_MAX(greatest, slot_ids[i]);
    if (greatest >= merge->slots.count + count)
        return out_of_range(merger, "index_add", greatest, err);
    return hudic_slots_extend(&merge->slots, (size_t)greatest + 1, err);
}

hudic_status hudic_stream_merge_add(hudic_stream_merge *merge, const hudic_prepared_batch *batch,
                                    hudic_error *err) {
    size_t count = batch->attributes.count;
    hudic_slot_changes changes = {.attributes = &batch->attributes,
                                  .first_id = batch->first_id,
                                  .rows = batch->offsets,
                                  .present = batch->present};
    if (!count) return HUDIC_OK;
    if (appends(merge)) return hudic_stream_merge_add_slots(merge, batch->kind, &changes, err);
    uint32_t *slot_ids = hudic_alloc(merge->config.ctx, count, sizeof *slot_ids);
    if (!slot_ids) return hudic_no_memory(merge->config.ctx, err);
    changes.slot_ids = slot_ids;
    hudic_status status = index_keys(merge, &batch->keys, count, slot_ids, err);
    if (status == HUDIC_OK)
        status = hudic_stream_merge_add_slots(merge, batch->kind, &changes, err);
    hudic_free(slot_ids);
    return status;
}

size_t hudic_stream_merge_key_count(const hudic_stream_merge *merge) {
    return merge->slots.count;
}

bool hudic_stream_merge_needs_probe(const hudic_stream_merge *merge) {
    return merge->slots.count && !appends(merge);
}

hudic_status hudic_stream_merge_end_build(hudic_stream_merge *merge, hudic_error *err) {
    HUDIC_DCHECK(merge->state == BUILDING && hudic_stream_merge_needs_probe(merge));
    size_t count = merge->slots.count;
    merge->state = PROBING;
    if (merge->config.base_keys_are_unique) return HUDIC_OK;
    merge->first_rows = hudic_alloc(merge->config.ctx, count, sizeof *merge->first_rows);
    if (!merge->first_rows) return hudic_no_memory(merge->config.ctx, err);
    memset((void *)merge->first_rows, 0xff, count * sizeof *merge->first_rows);
    return HUDIC_OK;
}

/* ---- Probing ---- */

/* Lowers each slot's first row to its match. An atomic exchange stalls the loads after it, so those
 * are prefetched. */
static void note_first_rows(_Atomic uint32_t *first_rows, const base_matches *matches) {
    const uint32_t *rows = matches->rows, *slot_ids = matches->slot_ids;
    uint32_t first = matches->first_row;
    for (size_t i = 0, count = matches->count; i < count; i++) {
        size_t ahead = HUDIC_MIN(i + PREFETCH_DISTANCE, count - 1);
        __builtin_prefetch((const void *)&first_rows[slot_ids[ahead]], 1);
        _Atomic uint32_t *first_row = &first_rows[slot_ids[i]];
        uint32_t row = first + rows[i];
        uint32_t seen = atomic_load_explicit(first_row, memory_order_relaxed);
        while (row < seen && !atomic_compare_exchange_weak(first_row, &seen, row)) {
        }
    }
}

static hudic_status keep_matches(hudic_stream_merge *merge, base_matches *matches,
                                 const uint32_t *slot_ids, const uint32_t *rows, size_t count,
                                 hudic_error *err) {
    hudic_context *ctx = merge->config.ctx;
    matches->rows = hudic_alloc(ctx, count, sizeof *matches->rows);
    matches->slot_ids = hudic_alloc(ctx, count, sizeof *matches->slot_ids);
    if (!matches->rows || !matches->slot_ids) return hudic_no_memory(ctx, err);
    for (size_t i = 0; i < count; i++) {
        uint32_t slot_id = matches->slot_ids[i] = slot_ids[matches->rows[i] = rows[i]];
        if (slot_id >= merge->slots.count)
            return out_of_range(merge->merger, "index_find", slot_id, err);
    }
    matches->count = count;
    if (merge->first_rows) note_first_rows(merge->first_rows, matches);
    return HUDIC_OK;
}

hudic_status hudic_stream_merge_probe_slots(hudic_stream_merge *merge,
                                            const hudic_base_batch *batch, const uint32_t *slot_ids,
                                            size_t count, hudic_error *err) {
    base_matches *matches = &merge->matches[batch->index];
    HUDIC_DCHECK(merge->state == PROBING && batch->index < merge->config.base_batch_count);
    HUDIC_DCHECK(matches->state == UNPROBED);
    *matches = (base_matches){.state = PROBED, .first_row = batch->first_row};
    uint32_t *rows = hudic_alloc(merge->config.scratch_ctx, count, sizeof *rows);
    if (!rows) return hudic_no_memory(merge->config.scratch_ctx, err);
    size_t found = hudic_unequal_rows(slot_ids, count, HUDIC_SLOT_NONE, rows);
    hudic_status status = batch->filter ? batch->filter(batch->state, rows, &found, err) : HUDIC_OK;
    if (status == HUDIC_OK && found)
        status = keep_matches(merge, matches, slot_ids, rows, found, err);
    hudic_free(rows);
    return status;
}

static hudic_status find_keys(const hudic_stream_merge *merge, const hudic_column *keys,
                              uint32_t *slot_ids, hudic_error *err) {
    const hudic_merger *merger = merge->merger;
    struct ArrowArray exported;
    hudic_error theirs = {0};
    HUDIC_TRY(hudic_column_export(merge->config.ctx, keys, &exported, err));
    hudic_status status = merger->index_find(merge->index, &exported, slot_ids, &theirs);
    exported.release(&exported);
    return hudic_plugin_wrap_error(status, &theirs, "merger", merger->name, err);
}

hudic_status hudic_stream_merge_probe(hudic_stream_merge *merge, const hudic_base_batch *batch,
                                      const hudic_column *keys, hudic_error *err) {
    uint32_t *slot_ids = hudic_alloc(merge->config.scratch_ctx, keys->length, sizeof *slot_ids);
    if (!slot_ids) return hudic_no_memory(merge->config.scratch_ctx, err);
    hudic_status status = find_keys(merge, keys, slot_ids, err);
    if (status == HUDIC_OK)
        status = hudic_stream_merge_probe_slots(merge, batch, slot_ids, keys->length, err);
    hudic_free(slot_ids);
    return status;
}

void hudic_stream_merge_end_probe(hudic_stream_merge *merge) {
    HUDIC_DCHECK(merge->state == PROBING);
    close_index(merge);
    merge->state = APPLYING;
}

/* ---- Applying ---- */

static void drop_repeated_keys(_Atomic uint32_t *first_rows, base_matches *matches) {
    uint32_t *rows = matches->rows, *slot_ids = matches->slot_ids, first = matches->first_row;
    size_t kept = 0;
    for (size_t i = 0, count = matches->count; i < count; i++) {
        uint32_t row = rows[i], slot_id = slot_ids[i];
        if (atomic_load_explicit(&first_rows[slot_id], memory_order_relaxed) != first + row)
            continue;
        rows[kept] = row;
        slot_ids[kept++] = slot_id;
    }
    matches->count = kept;
}

const uint32_t *hudic_stream_merge_matches(hudic_stream_merge *merge, size_t batch, size_t *count) {
    base_matches *matches = &merge->matches[batch];
    HUDIC_DCHECK(merge->state == APPLYING ||
                 (merge->state == PROBING && merge->config.base_keys_are_unique));
    HUDIC_DCHECK(batch < merge->config.base_batch_count && matches->state == PROBED);
    if (merge->first_rows) drop_repeated_keys(merge->first_rows, matches);
    matches->state = SELECTED;
    *count = matches->count;
    return matches->rows;
}

static void keep_base_order(hudic_slot *slots, const base_matches *matches) {
    for (size_t i = 0; i < matches->count; i++)
        if (slots[matches->slot_ids[i]].outcome == HUDIC_OUTCOME_CHANGE)
            slots[matches->slot_ids[i]].outcome = HUDIC_OUTCOME_CHANGE_IN_PLACE;
}

/* Outcomes are as good as random, so this loop has no branches. */
static void turn_into_edits(const hudic_slot *slots, base_matches *matches) {
    uint32_t *rows = matches->rows, *slot_ids = matches->slot_ids;
    size_t kept = 0, merged = 0;
    for (size_t i = 0, count = matches->count; i < count; i++) {
        uint32_t slot_id = slot_ids[i], outcome = slots[slot_id].outcome;
        uint32_t is_merged = outcome > HUDIC_OUTCOME_SETTLED;
        rows[kept] = rows[i];
        slot_ids[kept] = slot_id | (is_merged - 1); /* else HUDIC_NO_MERGED_ROW */
        kept += outcome != HUDIC_OUTCOME_SETTLED;
        merged += is_merged;
    }
    matches->count = kept;
    matches->merged_count = merged;
}

hudic_status hudic_stream_merge_apply_base(hudic_stream_merge *merge, size_t batch,
                                           const hudic_column *rows, hudic_error *err) {
    base_matches *matches = &merge->matches[batch];
    HUDIC_DCHECK(matches->state == SELECTED && rows->length == matches->count);
    hudic_merge_attributes attributes;
    HUDIC_TRY(hudic_merge_attributes_prepare(merge->config.scratch_ctx, merge->slots.fold,
                                             HUDIC_BATCH_SETTLED, rows, NULL, &attributes, err));
    hudic_status status = hudic_slots_settle(&merge->slots, &attributes, matches->slot_ids, err);
    hudic_merge_attributes_release(&attributes);
    HUDIC_TRY(status);
    if (merge->config.keeps_base_order) keep_base_order(merge->slots.slots, matches);
    turn_into_edits(merge->slots.slots, matches);
    matches->state = APPLIED;
    return HUDIC_OK;
}

/* ---- The result ---- */

static hudic_status mark_needed_records(hudic_stream_merge *merge, uint32_t slot_id,
                                        hudic_error *err) {
    const hudic_slots *slots = &merge->slots;
    if (!merge->needed_records) HUDIC_TRY(ensure_records(merge, &merge->needed_records, err));
    for (hudic_link link = hudic_slot_chain(slots, slot_id);; link = slots->links[link.next]) {
        HUDIC_DCHECK(link.id < merge->config.record_count);
        mark_record(merge->needed_records, link.id);
        if (link.next == HUDIC_NO_LINK) return HUDIC_OK;
    }
}

/* For a slot whose outcome takes values from log records, and is not one whole record. */
static hudic_status note_merged_row(hudic_stream_merge *merge, uint32_t slot_id, hudic_error *err) {
    hudic_context *ctx = merge->config.ctx;
    hudic_merge_result *result = &merge->result;
    const hudic_slot *slot = &merge->slots.slots[slot_id];
    if (slot->outcome == HUDIC_OUTCOME_CHANGE) {
        if (!HUDIC_RESERVE(ctx, merge->log_only_rows, result->log_only_count + 1))
            return hudic_no_memory(ctx, err);
        merge->log_only_rows[result->log_only_count++] = slot_id;
    } else if (slot->outcome == HUDIC_OUTCOME_DELETE) {
        if (!HUDIC_RESERVE(ctx, merge->deletes, result->delete_count + 1))
            return hudic_no_memory(ctx, err);
        merge->deletes[result->delete_count++] = (hudic_surviving_delete){
            slot->id, slot_id, (uint8_t)(HUDIC_ROW_DELETE | (slot->flags & HUDIC_ROW_UNORDERED))};
    }
    return mark_needed_records(merge, slot_id, err);
}

/* An unordered delete that survives does all that the earlier one did. */
static hudic_status list_restarts(hudic_stream_merge *merge, hudic_error *err) {
    const hudic_slots *slots = &merge->slots;
    for (size_t slot_id = 0; slot_id < slots->count; slot_id++) {
        uint8_t flags = slots->slots[slot_id].flags;
        if (!flags || (flags & HUDIC_ROW_UNORDERED) || !slots->tails[slot_id].restart) continue;
        if (!HUDIC_RESERVE(slots->ctx, merge->restarts, merge->result.restart_count + 1))
            return hudic_no_memory(slots->ctx, err);
        merge->restarts[merge->result.restart_count++] = slots->tails[slot_id].restart - 1;
    }
    merge->result.restarts = merge->restarts;
    return HUDIC_OK;
}

static hudic_status count_needed_records(hudic_stream_merge *merge, hudic_error *err) {
    size_t words = record_words(merge);
    uint32_t *before = hudic_calloc(merge->config.ctx, words + 1, sizeof *before);
    if (!before) return hudic_no_memory(merge->config.ctx, err);
    for (size_t word = 0; word < words; word++) {
        HUDIC_DCHECK(!(merge->needed_records[word] & merge->whole_records[word]));
        before[word + 1] =
            before[word] + (uint32_t)__builtin_popcountll(merge->needed_records[word]);
    }
    merge->needed_before = before;
    return HUDIC_OK;
}

hudic_status hudic_stream_merge_finish(hudic_stream_merge *merge, const hudic_merge_result **out,
                                       hudic_error *err) {
    HUDIC_DCHECK(merge->state == BUILDING || merge->state == APPLYING);
    for (size_t i = 0; i < merge->config.base_batch_count; i++)
        HUDIC_DCHECK(!merge->matches[i].count || merge->matches[i].state == APPLIED);
    close_index(merge);
    hudic_free((void *)merge->first_rows);
    merge->first_rows = NULL;
    merge->state = FINISHED;
    HUDIC_TRY(hudic_slots_finish(&merge->slots, err));
    if (merge->config.keeps_deletes && merge->slots.fold->rule.decide)
        HUDIC_TRY(list_restarts(merge, err));
    merge->result.revivals = merge->slots.revivals;
    merge->result.revival_count = merge->slots.revival_count;
    HUDIC_TRY(ensure_records(merge, &merge->whole_records, err));
    const hudic_slot *slots = merge->slots.slots;
    uint64_t *whole_records = merge->whole_records;
    for (uint32_t slot_id = 0, count = (uint32_t)merge->slots.count; slot_id < count; slot_id++) {
        const hudic_slot *slot = &slots[slot_id];
        if (hudic_slot_is_one_change(slot))
            mark_record(whole_records, slot->id);
        else if (hudic_slot_needs_changes(slot) &&
                 (slot->outcome != HUDIC_OUTCOME_DELETE || merge->config.keeps_deletes))
            HUDIC_TRY(note_merged_row(merge, slot_id, err));
    }
    if (merge->needed_records) HUDIC_TRY(count_needed_records(merge, err));
    merge->result.whole_records = whole_records;
    merge->result.needed_records = merge->needed_records;
    merge->result.log_only_rows = merge->log_only_rows;
    merge->result.deletes = merge->deletes;
    *out = &merge->result;
    return HUDIC_OK;
}

hudic_base_edits hudic_stream_merge_base_edits(const hudic_stream_merge *merge, size_t batch) {
    HUDIC_DCHECK(merge->state == FINISHED && batch < merge->config.base_batch_count);
    const base_matches *edits = &merge->matches[batch];
    return (hudic_base_edits){edits->rows, edits->slot_ids, edits->count, edits->merged_count};
}

void hudic_stream_merge_keep_unchanged(const hudic_stream_merge *merge, const uint32_t *merged_rows,
                                       size_t count, const uint8_t *is_logged, uint8_t *columns) {
    const hudic_fold *fold = merge->slots.fold;
    bool keeps_rows = true;
    for (size_t i = 0; keeps_rows && i < count; i++)
        keeps_rows = merged_rows[i] != HUDIC_NO_MERGED_ROW &&
                     hudic_slot_needs_settled(&merge->slots.slots[merged_rows[i]]);
    for (size_t i = 0; count && i < fold->schema.child_count; i++)
        columns[i] &= keeps_rows && !is_logged[i] && !fold->made_present[i] &&
                      !hudic_text_starts_with(fold->schema.children[i].name, HUDIC_META_PREFIX);
}

/* ---- Assembling ---- */

typedef struct {
    const uint64_t *needed_records;
    const uint32_t *needed_before;
    const hudic_record_run *runs;
    size_t run_count;
} record_locator;

static inline uint32_t rank_of(const record_locator *locator, uint32_t id) {
    uint64_t lower = locator->needed_records[id / 64] & ((UINT64_C(1) << id % 64) - 1);
    return locator->needed_before[id / 64] + (uint32_t)__builtin_popcountll(lower);
}

/* Source 0 is the base rows, and the runs follow. */
static hudic_ref locate_record(const void *state, uint32_t id) {
    const record_locator *locator = state;
    size_t low = 0;
    for (size_t left = locator->run_count; left > 1; left -= left / 2)
        low += locator->runs[low + left / 2].first_id <= id ? left / 2 : 0;
    return (hudic_ref){(uint32_t)low + 1,
                       rank_of(locator, id) - rank_of(locator, locator->runs[low].first_id)};
}

/* False only if a faulty index broke invariant 3, and a second base row deleted the merged row. */
static bool is_assemblable(const hudic_stream_merge *merge, uint32_t slot_id) {
    return merge->slots.slots[slot_id].outcome != HUDIC_OUTCOME_DELETE ||
           merge->config.keeps_deletes;
}

hudic_status hudic_stream_merge_assemble(const hudic_stream_merge *merge,
                                         const hudic_assembly *assembly, hudic_column *out,
                                         hudic_error *err) {
    HUDIC_DCHECK(merge->state == FINISHED);
    hudic_context *ctx = merge->config.scratch_ctx;
    hudic_gather_source *sources = hudic_alloc(ctx, assembly->run_count + 1, sizeof *sources);
    if (!sources) return hudic_no_memory(ctx, err);
    sources[0] = (hudic_gather_source){assembly->base_rows, NULL};
    for (size_t i = 0; i < assembly->run_count; i++)
        sources[i + 1] = (hudic_gather_source){&assembly->runs[i].rows, assembly->runs[i].present};
    record_locator locator = {merge->needed_records, merge->needed_before, assembly->runs,
                              assembly->run_count};
    hudic_gather_plan gather = {.ctx = ctx,
                                .slots = &merge->slots,
                                .sources = sources,
                                .source_count = assembly->run_count + 1,
                                .locate = locate_record,
                                .state = &locator};
    hudic_status status = HUDIC_OK;
    for (uint32_t i = 0; status == HUDIC_OK && i < assembly->count; i++) {
        uint32_t slot_id = assembly->merged_rows[i];
        if (slot_id == HUDIC_NO_MERGED_ROW)
            status = hudic_gather_plan_add_row(&gather, (hudic_ref){0, i}, err);
        else if (is_assemblable(merge, slot_id))
            status = hudic_gather_plan_add_slot(&gather, slot_id, (hudic_ref){0, i}, err);
        else
            status =
                HUDIC_FAIL(err, HUDIC_PLUGIN, "the merger's index_find gave two keys one slot");
    }
    if (status == HUDIC_OK) status = hudic_gather_rows(&gather, assembly->wanted, out, err);
    if (status == HUDIC_OK && assembly->column_masks)
        hudic_gather_column_masks(&gather, assembly->column_masks);
    hudic_gather_plan_release(&gather);
    hudic_free(sources);
    return status;
}
