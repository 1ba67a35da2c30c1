#include "changes/ledger.h"

#define LONGEST_KEY_SHOWN 200

void hudic_ledger_clear(hudic_ledger *ledger) {
    hudic_key_table_release(ledger->keys);
    hudic_key_table_release(ledger->new_keys);
    hudic_free(ledger->prints);
    hudic_free((void *)ledger->fates);
    hudic_free(ledger->tags);
    *ledger = (hudic_ledger){.relay = ledger->relay, .lost_new_keys = ledger->lost_new_keys};
}

hudic_status hudic_ledger_start(hudic_ledger *ledger, hudic_error *err) {
    HUDIC_TRY(hudic_key_table_create(ledger->relay->budget, &ledger->keys, err));
    return hudic_key_table_create(ledger->relay->budget, &ledger->new_keys, err);
}

static hudic_status refuse_repeat(const hudic_read *read, hudic_bytes key, hudic_error *err) {
    return HUDIC_FAIL(
        err, HUDIC_UNSUPPORTED,
        "file group %s in %s/%s repeats the key '%.*s', of its own or of another group "
        "there; changes need keys that are unique within a partition",
        read->slice->file_id, hudic_store_location(read->reading->plan->store),
        read->slice->partition, (int)HUDIC_MIN(key.size, LONGEST_KEY_SHOWN), key.data);
}

static hudic_status add_distinct(hudic_key_table *table, const hudic_read *read,
                                 const hudic_column *keys, uint32_t *numbers, hudic_error *err) {
    size_t first = hudic_key_table_count(table);
    HUDIC_TRY(hudic_key_table_add(table, keys, numbers, err));
    for (size_t i = 0; i < keys->length; i++)
        if (numbers[i] != first + i) return refuse_repeat(read, hudic_column_bytes(keys, i), err);
    return HUDIC_OK;
}

static hudic_status enter_locked(hudic_ledger *ledger, const hudic_read *read,
                                 const hudic_column *keys, const hudic_fingerprint *prints,
                                 uint32_t *numbers, hudic_error *err) {
    hudic_context *budget = ledger->relay->budget;
    size_t first = hudic_key_table_count(ledger->keys), count = first + keys->length;
    if ((prints && !HUDIC_RESERVE(budget, ledger->prints, count)) ||
        !HUDIC_RESERVE(budget, ledger->fates, count) || !HUDIC_RESERVE(budget, ledger->tags, count))
        return hudic_no_memory(budget, err);
    HUDIC_TRY(add_distinct(ledger->keys, read, keys, numbers, err));
    if (prints) memcpy(ledger->prints + first, prints, keys->length * sizeof *prints);
    memset((void *)(ledger->fates + first), HUDIC_CHANGE_DELETE, keys->length);
    for (size_t i = first; i < count; i++)
        ledger->tags[i] = (uint32_t)read->tag;
    ledger->count = count;
    return HUDIC_OK;
}

hudic_status hudic_ledger_enter(hudic_ledger *ledger, const hudic_read *read,
                                const hudic_column *keys, const hudic_fingerprint *prints,
                                size_t *first, hudic_error *err) {
    hudic_relay *relay = ledger->relay;
    uint32_t *numbers = hudic_alloc(relay->ctx, keys->length, sizeof *numbers);
    if (!numbers) return hudic_no_memory(relay->ctx, err);
    pthread_mutex_lock(&relay->lock);
    *first = ledger->count;
    hudic_status status = enter_locked(ledger, read, keys, prints, numbers, err);
    pthread_mutex_unlock(&relay->lock);
    hudic_free(numbers);
    return status;
}

/* Rows have gone out by now, so the pass cannot start again if the keys do not fit. */
static hudic_status note_new_keys(hudic_ledger *ledger, const hudic_read *read,
                                  const hudic_column *keys, uint32_t *numbers, hudic_error *err) {
    pthread_mutex_lock(&ledger->relay->lock);
    hudic_status status =
        ledger->lost_new_keys ? HUDIC_OK : add_distinct(ledger->new_keys, read, keys, numbers, err);
    if (status == HUDIC_MEMORY_LIMIT || status == HUDIC_TOO_LARGE) {
        hudic_key_table_release(ledger->new_keys);
        ledger->new_keys = NULL;
        ledger->lost_new_keys = true;
        status = HUDIC_OK;
    }
    pthread_mutex_unlock(&ledger->relay->lock);
    return status;
}

/* Replaces `numbers` with a list of the rows that are new. */
static hudic_status judge(hudic_ledger *ledger, const hudic_read *read, const hudic_column *keys,
                          const hudic_fingerprint *prints, uint8_t *types, uint32_t *numbers,
                          size_t *new_count, hudic_error *err) {
    for (size_t row = 0; row < keys->length; row++) {
        uint32_t number = ledger->count ? numbers[row] : HUDIC_NO_KEY;
        if (number == HUDIC_NO_KEY) {
            types[row] = HUDIC_CHANGE_INSERT;
            numbers[(*new_count)++] = (uint32_t)row;
            continue;
        }
        bool differs = prints[row] != ledger->prints[number];
        types[row] = differs ? HUDIC_CHANGE_UPDATE : HUDIC_CHANGE_NONE;
        uint8_t fate = differs ? HUDIC_CHANGE_UPDATE_BEFORE : HUDIC_CHANGE_NONE;
        if (atomic_exchange_explicit(&ledger->fates[number], fate, memory_order_relaxed) !=
            HUDIC_CHANGE_DELETE)
            return refuse_repeat(read, hudic_column_bytes(keys, row), err);
    }
    return HUDIC_OK;
}

hudic_status hudic_ledger_meet(hudic_ledger *ledger, const hudic_read *read,
                               const hudic_column *keys, const hudic_fingerprint *prints,
                               uint8_t *types, hudic_error *err) {
    hudic_context *ctx = ledger->relay->ctx;
    uint32_t *numbers = hudic_alloc(ctx, keys->length, sizeof *numbers);
    if (!numbers) return hudic_no_memory(ctx, err);
    if (ledger->count) hudic_key_table_find(ledger->keys, keys, numbers);
    size_t new_count = 0;
    hudic_column new_keys = {0};
    hudic_status status = judge(ledger, read, keys, prints, types, numbers, &new_count, err);
    if (status == HUDIC_OK && new_count) {
        status = hudic_column_share(ctx, keys, &new_keys, err);
        if (status == HUDIC_OK && new_count < keys->length)
            status = hudic_column_keep(ctx, &new_keys, numbers, new_count, err);
        if (status == HUDIC_OK) status = note_new_keys(ledger, read, &new_keys, numbers, err);
    }
    hudic_column_release(&new_keys);
    hudic_free(numbers);
    return status;
}
