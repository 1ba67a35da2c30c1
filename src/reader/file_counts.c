#include "reader/file_counts.h"

#include "base/digest.h"
#include "column/key_table.h"
#include "platform/thread.h"

struct hudic_file_counts {
    hudic_context *ctx;
    atomic_size_t references;
    hudic_mutex lock;
    hudic_key_table *counted; /* digests of a counter and a path; created at first use */
};

hudic_status hudic_file_counts_open(hudic_context *ctx, hudic_file_counts *shared,
                                    hudic_file_counts **out, hudic_error *err) {
    *out = shared ? shared : hudic_alloc(ctx, 1, sizeof **out);
    if (!*out) return hudic_no_memory(ctx, err);
    if (!shared) **out = (hudic_file_counts){.ctx = ctx, .lock = HUDIC_MUTEX_INIT};
    (*out)->references++;
    return HUDIC_OK;
}

void hudic_file_counts_release(hudic_file_counts *counts) {
    if (!counts || --counts->references) return;
    hudic_key_table_release(counts->counted);
    hudic_mutex_destroy(&counts->lock);
    hudic_free(counts);
}

static hudic_status add_if_new(hudic_file_counts *counts, hudic_counter counter, uint64_t digest,
                               uint64_t amount, hudic_error *err) {
    if (!counts->counted) HUDIC_TRY(hudic_key_table_create(counts->ctx, &counts->counted, err));
    hudic_column key = {
        .field = hudic_field_of(HUDIC_TYPE_UINT64), .length = 1, .values = (uint8_t *)&digest};
    size_t known = hudic_key_table_count(counts->counted);
    HUDIC_TRY(hudic_key_table_add(counts->counted, &key, NULL, err));
    if (hudic_key_table_count(counts->counted) > known) hudic_count(counts->ctx, counter, amount);
    return HUDIC_OK;
}

hudic_status hudic_file_counts_add(hudic_file_counts *counts, hudic_counter counter,
                                   const char *path, uint64_t amount, hudic_error *err) {
    if (!amount) return HUDIC_OK;
    hudic_mutex_lock(&counts->lock);
    hudic_status status =
        add_if_new(counts, counter, hudic_digest_text(counter, path), amount, err);
    hudic_mutex_unlock(&counts->lock);
    return status;
}
