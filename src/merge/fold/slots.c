#include "merge/fold/steps.h"

#define PREFETCH_DISTANCE 32

void hudic_slots_init(hudic_context *ctx, const hudic_fold *fold, hudic_slots *out) {
    *out = (hudic_slots){
        .ctx = ctx, .fold = fold, .arena = {.ctx = ctx}, .kept_lock = HUDIC_MUTEX_INIT};
}

void hudic_slots_release(hudic_slots *slots) {
    for (size_t i = 0; i < slots->kept_count; i++) {
        if (slots->kept[i].rows) hudic_column_release(slots->kept[i].rows);
        hudic_free(slots->kept[i].rows);
    }
    hudic_free(slots->united_mask);
    hudic_free(slots->kept);
    hudic_free(slots->rounds);
    hudic_free(slots->slots);
    hudic_free(slots->tails);
    hudic_free(slots->links);
    hudic_free(slots->revivals);
    hudic_free(slots->column_masks);
    hudic_arena_release(&slots->arena);
    *slots = (hudic_slots){0};
}

hudic_status hudic_slots_extend(hudic_slots *slots, size_t count, hudic_error *err) {
    if (count <= slots->count) return HUDIC_OK;
    size_t added = count - slots->count;
    if (!HUDIC_RESERVE(slots->ctx, slots->slots, count)) return hudic_no_memory(slots->ctx, err);
    memset(slots->slots + slots->count, 0, added * sizeof *slots->slots);
    if (slots->fold->rule.decide) {
        if (!HUDIC_RESERVE(slots->ctx, slots->rounds, count))
            return hudic_no_memory(slots->ctx, err);
        memset(slots->rounds + slots->count, 0, added * sizeof *slots->rounds);
    }
    slots->count = count;
    return HUDIC_OK;
}

hudic_status hudic_slots_find_column_mask(hudic_slots *slots, const uint8_t *present,
                                          uint16_t *column_mask_id, hudic_error *err) {
    size_t columns = slots->fold->schema.child_count, found = slots->column_mask_count;
    *column_mask_id = 0;
    if (!present || !memchr(present, 0, columns)) return HUDIC_OK;
    while (found && memcmp(slots->column_masks[found - 1], present, columns) != 0)
        found--;
    if (!found) {
        if (slots->column_mask_count == UINT16_MAX)
            return HUDIC_FAIL(err, HUDIC_TOO_LARGE,
                              "partial updates set more than the limit of %d "
                              "different lists of columns; compact the table",
                              UINT16_MAX);
        uint8_t *copy = hudic_arena_alloc(&slots->arena, columns, 1);
        if (!copy || !HUDIC_RESERVE(slots->ctx, slots->column_masks, slots->column_mask_count + 1))
            return hudic_no_memory(slots->ctx, err);
        slots->column_masks[slots->column_mask_count] = memcpy(copy, present, columns);
        found = ++slots->column_mask_count;
    }
    *column_mask_id = (uint16_t)found;
    return HUDIC_OK;
}

bool hudic_slots_keep_sort_key(hudic_slots *slots, hudic_sort_key *order) {
    if (!slots->fold->has_variable_sort_keys) return true;
    size_t size = sizeof(uint32_t) + hudic_sort_key_bytes(*order).size;
    order->bytes = (const uint8_t *)hudic_arena_text(&slots->arena, order->bytes, size);
    return order->bytes != NULL;
}

hudic_status hudic_slots_link(hudic_slots *slots, uint32_t slot_id, uint32_t id, bool first,
                              hudic_error *err) {
    if (!HUDIC_RESERVE(slots->ctx, slots->links, slots->link_count + 1))
        return hudic_no_memory(slots->ctx, err);
    hudic_slot_tail *tail = &slots->tails[slot_id];
    uint32_t link = (uint32_t)slots->link_count++;
    slots->links[link] = (hudic_link){id, HUDIC_NO_LINK};
    if (!(slots->slots[slot_id].flags & HUDIC_SLOT_CHAINED)) {
        tail->first_link = tail->last_link = link;
    } else if (first) {
        slots->links[link].next = tail->first_link;
        tail->first_link = link;
    } else {
        slots->links[tail->last_link].next = link;
        tail->last_link = link;
    }
    slots->slots[slot_id].flags |= HUDIC_SLOT_CHAINED;
    return HUDIC_OK;
}

static hudic_status join(hudic_slots *slots, uint32_t slot_id, hudic_slot *later, bool later_wins,
                         hudic_error *err) {
    hudic_slot *slot = &slots->slots[slot_id];
    /* A partial row with the same columns as the winner adds nothing. */
    if (slots->fold->config.rule_flags.fill || slot->column_mask_id != later->column_mask_id)
        HUDIC_TRY(
            hudic_slots_link(slots, slot_id, later_wins ? slot->id : later->id, later_wins, err));
    if (!(slot->flags & later->flags & HUDIC_SLOT_PARTIAL)) {
        slot->flags &= (uint8_t)~HUDIC_SLOT_PARTIAL;
        later->flags &= (uint8_t)~HUDIC_SLOT_PARTIAL;
    }
    later->flags |= slot->flags & HUDIC_SLOT_CHAINED;
    return HUDIC_OK;
}

static hudic_status note_revival(hudic_slots *slots, uint32_t delete_id, hudic_error *err) {
    if (!HUDIC_RESERVE(slots->ctx, slots->revivals, slots->revival_count + 1))
        return hudic_no_memory(slots->ctx, err);
    slots->revivals[slots->revival_count++] = delete_id;
    return HUDIC_OK;
}

hudic_status hudic_slots_apply(hudic_slots *slots, uint32_t slot_id, hudic_slot later,
                               unsigned verdict, hudic_error *err) {
    hudic_slot *slot = &slots->slots[slot_id];
    hudic_slots_observe(slots, slot_id, later.id, later.flags, verdict);
    bool deletes = verdict == HUDIC_VERDICT_DELETE;
    bool later_wins =
        (deletes ? hudic_verdict(slots->fold, slot, &later) : verdict) & HUDIC_VERDICT_LATER;
    const hudic_slot *winner = later_wins ? &later : slot, *loser = later_wins ? slot : &later;
    if (!deletes && hudic_winner_needs_loser(slots->fold, winner->flags, loser->flags, later_wins))
        HUDIC_TRY(join(slots, slot_id, &later, later_wins, err));
    if (later_wins) {
        if (slots->lists_revivals && later.column_mask_id && !(verdict & HUDIC_VERDICT_RESTART) &&
            slot->outcome == HUDIC_OUTCOME_DELETE && later.outcome == HUDIC_OUTCOME_CHANGE)
            HUDIC_TRY(note_revival(slots, slot->id, err));
        if (!hudic_slots_keep_sort_key(slots, &later.order))
            return hudic_no_memory(slots->ctx, err);
        *slot = later;
    }
    if (deletes) hudic_slot_make_delete(slots->fold, slot);
    return HUDIC_OK;
}

/* Whether hudic_verdict() has only two numbers to compare: the row has no flags, and the slot is
 * empty or holds such a row. The outcome of that is as good as random, so it takes no branch. */
static inline bool is_plain(unsigned row_flags, const hudic_slot *slot) {
    return !(row_flags | (slot->flags & ~HUDIC_SLOT_USED));
}

static inline bool later_number_wins(bool later_wins_ties, uint64_t earlier, uint64_t later) {
    return (later > earlier) | (later_wins_ties & (later == earlier));
}

static inline uint64_t number_at(const hudic_merge_attributes *attributes, size_t i) {
    return attributes->orders ? attributes->orders[i].number : 0;
}

/* The fast path, for the usual case in which the winner replaces the loser entirely. */
static void add_whole_rows(hudic_slots *slots, const hudic_slot_changes *given) {
    /* Local copies, so that the compiler need not reload them after each store to a slot. */
    const hudic_merge_attributes attributes = *given->attributes;
    const hudic_slot_changes changes = *given;
    hudic_slot *all = slots->slots;
    bool later_wins_ties = !slots->fold->config.rule_flags.earlier_wins_ties;
    for (size_t i = 0, slot_count = slots->count; i < attributes.count; i++) {
        uint32_t ahead = changes.slot_ids[HUDIC_MIN(i + PREFETCH_DISTANCE, attributes.count - 1)];
        if (ahead < slot_count) __builtin_prefetch(&all[ahead]);
        if (changes.slot_ids[i] == HUDIC_SLOT_SKIP) continue;
        hudic_slot *slot = &all[changes.slot_ids[i]], loser;
        if (!is_plain(attributes.flags[i], slot)) {
            hudic_slot later = hudic_change_at(given, 0, i);
            if (hudic_verdict(slots->fold, slot, &later) == HUDIC_VERDICT_LATER) *slot = later;
            continue;
        }
        uint64_t number = number_at(&attributes, i);
        bool wins = !slot->flags | later_number_wins(later_wins_ties, slot->order.number, number);
        hudic_slot *places[] = {&loser, slot}; /* a choice of address, and not a branch */
        *places[wins] = (hudic_slot){.order.number = number,
                                     .id = hudic_change_id(&changes, i),
                                     .flags = HUDIC_SLOT_USED,
                                     .outcome = HUDIC_OUTCOME_CHANGE};
    }
}

hudic_status hudic_slots_add(hudic_slots *slots, const hudic_slot_changes *changes,
                             hudic_error *err) {
    const hudic_fold *fold = slots->fold;
    uint16_t column_mask_id;
    HUDIC_TRY(hudic_slots_find_column_mask(slots, changes->present, &column_mask_id, err));
    bool assembles = slots->column_mask_count || fold->config.rule_flags.fill || fold->rule.decide;
    if (assembles && !HUDIC_RESERVE(slots->ctx, slots->tails, slots->count))
        return hudic_no_memory(slots->ctx, err);
    if (fold->rule.decide) return hudic_custom_add(slots, changes, column_mask_id, err);
    if (!assembles && !fold->has_variable_sort_keys && !slots->observer.step) {
        add_whole_rows(slots, changes);
        return HUDIC_OK;
    }
    for (size_t i = 0; i < changes->attributes->count; i++) {
        uint32_t slot_id = changes->slot_ids[i];
        if (slot_id == HUDIC_SLOT_SKIP) continue;
        hudic_slot later = hudic_change_at(changes, column_mask_id, i);
        unsigned verdict = hudic_verdict(fold, &slots->slots[slot_id], &later);
        HUDIC_TRY(hudic_slots_apply(slots, slot_id, later, verdict, err));
    }
    return HUDIC_OK;
}

void hudic_slots_conclude(hudic_slots *slots, uint32_t slot_id, unsigned verdict) {
    hudic_slot *slot = &slots->slots[slot_id];
    hudic_slots_observe(slots, slot_id, HUDIC_SETTLED_ID, 0, verdict);
    if (verdict == HUDIC_VERDICT_DELETE) {
        slot->outcome = HUDIC_OUTCOME_DELETE;
    } else if (verdict & HUDIC_VERDICT_LATER) {
        if (!(verdict & HUDIC_VERDICT_RESTART) &&
            hudic_winner_needs_loser(slots->fold, slot->flags, HUDIC_SLOT_USED, true))
            slot->outcome = HUDIC_OUTCOME_CHANGE_THEN_SETTLED;
    } else if (verdict & HUDIC_VERDICT_MADE) {
        /* An entry of a delete block has no meta columns. */
        bool needs_meta =
            slots->fold->config.rule_flags.keeps_newest_meta && !(slot->flags & HUDIC_ROW_ENTRY);
        slot->outcome =
            needs_meta ? HUDIC_OUTCOME_SETTLED_THEN_CHANGE : HUDIC_OUTCOME_MADE_THEN_SETTLED;
    } else {
        bool fills = hudic_winner_needs_loser(slots->fold, HUDIC_SLOT_USED, slot->flags, false);
        slot->outcome = fills ? HUDIC_OUTCOME_SETTLED_THEN_CHANGE : HUDIC_OUTCOME_SETTLED;
    }
}

static void settle_one(hudic_slots *slots, const hudic_merge_attributes *settled, size_t i,
                       uint32_t slot_id) {
    hudic_slot *slot = &slots->slots[slot_id], earlier = hudic_version_at(settled, i);
    if (!hudic_slot_settle_if_empty(slot))
        hudic_slots_conclude(slots, slot_id, hudic_verdict(slots->fold, &earlier, slot));
}

hudic_status hudic_slots_settle(hudic_slots *slots, const hudic_merge_attributes *settled,
                                const uint32_t *slot_ids, hudic_error *err) {
    const hudic_fold *fold = slots->fold;
    if (fold->rule.decide) return hudic_custom_settle(slots, settled, slot_ids, err);
    const hudic_merge_attributes copy = *settled; /* as in add_whole_rows() */
    hudic_slot *all = slots->slots;
    bool later_wins_ties = !fold->config.rule_flags.earlier_wins_ties;
    bool is_usual =
        !fold->config.rule_flags.fill && !fold->has_variable_sort_keys && !slots->observer.step;
    for (size_t i = 0; i < copy.count; i++) {
        __builtin_prefetch(&all[slot_ids[HUDIC_MIN(i + PREFETCH_DISTANCE, copy.count - 1)]]);
        hudic_slot *slot = &all[slot_ids[i]];
        if (!is_usual || !slot->flags || !is_plain(copy.flags[i], slot)) {
            settle_one(slots, settled, i, slot_ids[i]);
            continue;
        }
        static const uint8_t outcomes[] = {HUDIC_OUTCOME_SETTLED, HUDIC_OUTCOME_CHANGE};
        slot->outcome =
            outcomes[later_number_wins(later_wins_ties, number_at(&copy, i), slot->order.number)];
    }
    return HUDIC_OK;
}

hudic_status hudic_slots_finish(hudic_slots *slots, hudic_error *err) {
    return slots->fold->rule.decide ? hudic_custom_finish(slots, err) : HUDIC_OK;
}
