#include "reader/prefetch/slices.h"

#include "base/cancel.h"
#include "base/dcheck.h"
#include "base/options.h"
#include "base/thread_pool.h"
#include "reader/prefetch/readahead.h"
#include "reader/source/format.h"

#define LOG_HEAD_SIZE ((uint64_t)64 << 10)
#define LOG_END_SIZE 16
#define SLICE_OVERHEAD ((uint64_t)64 << 10)     /* an open slice, without its files' bytes */
#define MAX_FOOTER_BYTES ((uint64_t)128 << 10)  /* of a small file, which is fetched whole */
#define FOOTER_SHARE 256                        /* a large file's footer is guessed from its size */
#define MAX_HELD_FOR_LOOKUP ((uint64_t)8 << 20) /* of HFile logs, of which little is read */
#define BUDGET_PER_THREAD ((uint64_t)20 << 20)
#define MIN_BUDGET ((uint64_t)50 << 20) /* with it, a scan on two threads stays under 128 MB */
#define IDLE_BYTES ((size_t)4 << 20)    /* more would stay resident beside the next slice's files */
#define MAX_COUNTED ((uint64_t)1 << 40) /* caps a claimed size, so that sums cannot overflow */

typedef struct {
    enum { ENTRY_FREE, ENTRY_OPENING, ENTRY_OPEN } state;
    size_t index;
    hudic_open_slice slice;
    hudic_buffer ranges; /* of the base file, until they are held, deferred or left to cursors */
    bool holds_logs, is_deferred;
} entry;

/* The logs and the base file of a slice. Hints last while they are open. */
typedef struct {
    const hudic_slice *slice;
    hudic_file **files;
} hinted_files;

struct hudic_slice_prefetcher {
    const hudic_reader *reader;
    bool reads_rows, opens_in_order;
    uint64_t budget;
    uint64_t max_deferred;            /* for one slice */
    hudic_task_group tasks;           /* each opens one slice */
    hudic_cancel_token *cancel_token; /* that the tasks obey; NULL for a scan */

    hudic_mutex lock; /* guards all that follows */
    hudic_cond slice_opened;
    size_t entry_count;
    size_t next;  /* the first slice that is not opening or open yet */
    size_t taken; /* the number of slices that the scan has asked for */
    uint64_t reserved;
    bool is_full;        /* the next slice waits until memory is released */
    size_t failed_index; /* SIZE_MAX: none */
    hudic_error failure;
    hinted_files deferred; /* the logs of the next slice */
    entry entries[];
};

/* ---- One slice ---- */

/* How much of a log to fetch first: all of it, or enough for a typical block header. That lists
 * record positions, so it grows with the log. */
static uint64_t log_head_size(const hudic_data_file *log, bool whole) {
    uint64_t size = HUDIC_MIN(log->size, MAX_COUNTED);
    return whole ? size : HUDIC_MIN(size, LOG_HEAD_SIZE + HUDIC_MIN(size / 128, LOG_HEAD_SIZE));
}

static uint64_t log_bytes(const hudic_slice *slice, bool whole) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < slice->log_count; i++)
        bytes += log_head_size(&slice->logs[i], whole);
    return bytes;
}

static uint64_t opening_bytes(const hudic_slice *slice, bool holds_logs) {
    uint64_t base = slice->base.path && slice->base.size < MAX_COUNTED ? slice->base.size : 0;
    return SLICE_OVERHEAD + HUDIC_MIN(2 * base, MAX_FOOTER_BYTES) + base / FOOTER_SHARE +
           log_bytes(slice, holds_logs);
}

static hudic_file *open_for_readahead(const hudic_reader *reader, const hudic_data_file *data) {
    hudic_file *file = NULL;
    if (data->path && data->size != HUDIC_SIZE_UNKNOWN)
        hudic_file_open(reader->ctx, reader->store, data->path, data->size, &file, NULL);
    return file;
}

/* Hints at the footer and the log headers all at once. */
static hinted_files prefetch_file_ends(const hudic_reader *reader, const hudic_slice_read *read,
                                       bool holds_logs, hudic_read_intent intent) {
    const hudic_slice *slice = read->slice;
    hudic_file **files = hudic_calloc(reader->ctx, slice->log_count + 1, sizeof(void *));
    if (!files) return (hinted_files){0};
    hudic_file *base = files[slice->log_count] = open_for_readahead(reader, &slice->base);
    if (base) hudic_file_use_cache(base, read->cache);
    const hudic_source_format *format = base ? hudic_base_file_format(slice->base.path) : NULL;
    if (format && format->prefetch_footer) format->prefetch_footer(base, 0, slice->base.size);
    for (size_t i = 0; i < slice->log_count; i++) {
        uint64_t size = slice->logs[i].size;
        hudic_range ranges[] = {{0, log_head_size(&slice->logs[i], holds_logs)},
                                {size - HUDIC_MIN(size, LOG_END_SIZE), LOG_END_SIZE}};
        files[i] = open_for_readahead(reader, &slice->logs[i]);
        if (!files[i]) continue;
        hudic_file_use_cache(files[i], read->cache);
        hudic_file_prefetch(files[i], ranges, 2, intent);
    }
    return (hinted_files){slice, files};
}

static void close_files(hinted_files *hinted) {
    for (size_t i = 0; hinted->files && i <= hinted->slice->log_count; i++)
        hudic_file_close(hinted->files[i]);
    hudic_free(hinted->files);
    *hinted = (hinted_files){0};
}

static uint64_t total_size(const hudic_buffer *ranges) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < ranges->size / sizeof(hudic_range); i++)
        bytes += HUDIC_MIN(((const hudic_range *)ranges->data)[i].size, MAX_COUNTED);
    return bytes;
}

static uint64_t max_held_base(const hudic_reader *reader) {
    return hudic_store_prefetch_budget(reader->store) / 16;
}

/* Holds the base file's ranges, unless they are large. Returns false if it has to wait, because the
 * reservations would pass `max_bytes`. */
static bool hold_base(hudic_slice_prefetcher *prefetcher, entry *own, uint64_t max_bytes) {
    uint64_t bytes = total_size(&own->ranges);
    if (bytes > max_held_base(prefetcher->reader)) return true;
    if (bytes && prefetcher->reserved + bytes > max_bytes) return false;
    hudic_readahead_hold_base(&own->slice, &own->ranges);
    hudic_buffer_release(&own->ranges);
    own->slice.reserved += bytes;
    prefetcher->reserved += bytes;
    return true;
}

/* A column that the filter does not test is needed only in pages where a row passes. */
static bool needs_all_pages(const hudic_reader *reader) {
    return !reader->conjunct_count ||
           !memcmp(reader->filter_mask, reader->filter_output_mask, reader->schema.child_count);
}

/* Whether the base file fits in the slice's share of the target: beside its logs, or in their
 * place. Parts of a slice may share their logs, so none can drop them. */
static bool may_defer_base(const hudic_slice_prefetcher *prefetcher, const entry *own) {
    const hudic_open_slice *slice = &own->slice;
    uint64_t bytes = total_size(&own->ranges);
    if (!bytes || own->ranges.failed || !own->holds_logs || hudic_slice_is_part(slice->read.slice))
        return false;
    if (!needs_all_pages(slice->reader)) return false;
    if (slice->block_count && !hudic_merger_streams(slice->reader->merger))
        bytes += slice->reserved;
    return bytes <= prefetcher->max_deferred;
}

static void defer_base(entry *own) {
    hudic_readahead_defer_base(&own->slice, &own->ranges);
    hudic_buffer_release(&own->ranges);
    own->slice.drops_logs = own->slice.block_count > 0;
    own->is_deferred = true;
}

/* ---- Opening ahead ---- */

static bool may_hold_logs(const hudic_slice_prefetcher *prefetcher, const hudic_slice *slice,
                          uint64_t room) {
    return prefetcher->reads_rows && opening_bytes(slice, true) <= room;
}

/* The slice that a task should open now, if any. */
static const hudic_slice *next_slice(const hudic_slice_prefetcher *prefetcher) {
    const hudic_plan *plan = prefetcher->reader->plan;
    if (!prefetcher->opens_in_order || prefetcher->next == plan->slice_count ||
        prefetcher->is_full || prefetcher->failed_index != SIZE_MAX ||
        prefetcher->entries[prefetcher->next % prefetcher->entry_count].state != ENTRY_FREE)
        return NULL;
    /* A scan with a row limit may end with any slice, so it opens ahead only as many slices as
     * it has read. */
    if (prefetcher->reads_rows && prefetcher->reader->row_limit != UINT64_MAX &&
        prefetcher->next + 1 >= 2 * prefetcher->taken)
        return NULL;
    const hudic_slice *slice = &plan->slices[prefetcher->next];
    uint64_t bytes = opening_bytes(slice, may_hold_logs(prefetcher, slice, prefetcher->budget / 2));
    return prefetcher->reserved + bytes <= prefetcher->budget / 2 ? slice : NULL;
}

static void wake_worker(hudic_slice_prefetcher *prefetcher) {
    if (next_slice(prefetcher)) hudic_task_group_request(&prefetcher->tasks);
}

/* Free budget goes first to the base files of the open slices, in order, and then to new slices. */
static void assign_free_budget(hudic_slice_prefetcher *prefetcher) {
    prefetcher->is_full = false;
    size_t oldest = prefetcher->next % prefetcher->entry_count;
    for (size_t i = 0; !prefetcher->is_full && i < prefetcher->entry_count; i++) {
        entry *own = &prefetcher->entries[(oldest + i) % prefetcher->entry_count];
        if (own->state == ENTRY_OPEN)
            prefetcher->is_full = !hold_base(prefetcher, own, prefetcher->budget / 2);
    }
    wake_worker(prefetcher);
}

/* Reserves room for a slice, and opens it. It unlocks meanwhile. */
static hudic_status open_entry(hudic_slice_prefetcher *prefetcher, const hudic_reader *reader,
                               const hudic_slice_read *read, bool holds_logs,
                               hudic_decode_scratch *scratch, entry *out, hudic_error *err) {
    const hudic_slice *slice = read->slice;
    uint64_t bytes = opening_bytes(slice, holds_logs);
    prefetcher->reserved += bytes;
    wake_worker(prefetcher);
    hinted_files deferred = {0};
    if (prefetcher->deferred.slice == slice) {
        deferred = prefetcher->deferred;
        prefetcher->deferred = (hinted_files){0};
    }
    hudic_mutex_unlock(&prefetcher->lock);
    hinted_files hinted = prefetch_file_ends(reader, read, holds_logs, HUDIC_READ_AGAIN);
    out->holds_logs = holds_logs && hinted.files;
    hudic_status status = hudic_slice_open(reader, read, scratch, &out->slice, err);
    close_files(&hinted);
    close_files(&deferred);
    out->slice.reserved = bytes;
    out->ranges = (hudic_buffer){.ctx = reader->ctx};
    if (status == HUDIC_OK && prefetcher->reads_rows) {
        if (out->holds_logs) hudic_readahead_note_held_logs(&out->slice);
        hudic_readahead_plan_ranges(&out->slice, &out->ranges);
    }
    hudic_mutex_lock(&prefetcher->lock);
    return status;
}

static void discard(hudic_slice_prefetcher *prefetcher, entry *own) {
    HUDIC_DCHECK(own->state != ENTRY_FREE && prefetcher->reserved >= own->slice.reserved);
    prefetcher->reserved -= own->slice.reserved;
    hudic_slice_close(&own->slice);
    hudic_buffer_release(&own->ranges);
    own->state = ENTRY_FREE;
}

/* A slice that hits the memory limit is opened again when the scan reaches it. */
static void open_next(hudic_slice_prefetcher *prefetcher, const hudic_slice *slice) {
    entry *own = &prefetcher->entries[prefetcher->next % prefetcher->entry_count];
    HUDIC_DCHECK(own->state == ENTRY_FREE && prefetcher->failed_index == SIZE_MAX);
    *own = (entry){.state = ENTRY_OPENING, .index = prefetcher->next++};
    hudic_error err;
    hudic_decode_scratch scratch = hudic_decode_scratch_for(prefetcher->reader->ctx);
    bool holds_logs = may_hold_logs(prefetcher, slice, prefetcher->budget / 2);
    hudic_status status =
        open_entry(prefetcher, prefetcher->reader, &(hudic_slice_read){.slice = slice}, holds_logs,
                   &scratch, own, &err);
    hudic_decode_scratch_release(&scratch);
    hudic_cond_broadcast(&prefetcher->slice_opened);
    if (status == HUDIC_OK) {
        own->state = ENTRY_OPEN;
        assign_free_budget(prefetcher);
        return;
    }
    discard(prefetcher, own);
    prefetcher->is_full = true;
    if (status == HUDIC_MEMORY_LIMIT || own->index > prefetcher->failed_index) return;
    prefetcher->failed_index = own->index;
    prefetcher->failure = err;
    prefetcher->failure.status = (int32_t)status;
}

static bool open_next_slice(void *state) {
    hudic_slice_prefetcher *prefetcher = state;
    hudic_mutex_lock(&prefetcher->lock);
    const hudic_slice *slice = next_slice(prefetcher);
    hudic_cancel_token *before = hudic_cancel_token_bind(prefetcher->cancel_token);
    if (slice) open_next(prefetcher, slice);
    hudic_cancel_token_bind(before);
    bool has_more = next_slice(prefetcher) != NULL;
    hudic_mutex_unlock(&prefetcher->lock);
    return has_more;
}

/* ---- The scan's side ---- */

/* Whether the slice was opened ahead. It waits if the slice is being opened. */
static bool take_entry(hudic_slice_prefetcher *prefetcher, size_t index, entry *out) {
    entry *own = &prefetcher->entries[index % prefetcher->entry_count];
    prefetcher->taken++;
    prefetcher->next = HUDIC_MAX(prefetcher->next, index + 1);
    while (own->state == ENTRY_OPENING && own->index == index)
        hudic_cond_wait(&prefetcher->slice_opened, &prefetcher->lock);
    if (own->state != ENTRY_OPEN || own->index != index) return false;
    *out = *own;
    own->state = ENTRY_FREE;
    return true;
}

/* Behind a deferred base file comes what the slice after it needs first: its base file if it is
 * open, or else its logs. */
static void defer_successor(hudic_slice_prefetcher *prefetcher, size_t index) {
    const hudic_reader *reader = prefetcher->reader;
    entry *own = &prefetcher->entries[index % prefetcher->entry_count];
    if (own->state == ENTRY_OPEN && own->index == index &&
        total_size(&own->ranges) > max_held_base(reader) && may_defer_base(prefetcher, own))
        defer_base(own);
    if (prefetcher->next == reader->plan->slice_count || prefetcher->deferred.slice) return;
    hudic_slice_read read = {.slice = &reader->plan->slices[index]};
    if (index == prefetcher->next && may_hold_logs(prefetcher, read.slice, prefetcher->budget / 2))
        prefetcher->deferred = prefetch_file_ends(reader, &read, true, HUDIC_READ_LATER);
}

hudic_status hudic_slice_prefetcher_open(hudic_slice_prefetcher *prefetcher,
                                         const hudic_reader *reader, const hudic_slice_read *read,
                                         hudic_decode_scratch *scratch, hudic_open_slice *out,
                                         hudic_error *err) {
    if (!prefetcher) return hudic_slice_open(reader, read, scratch, out, err);
    const hudic_slice *slice = read->slice;
    size_t index = ((uintptr_t)slice - (uintptr_t)reader->plan->slices) / sizeof *slice;
    bool is_planned = prefetcher->opens_in_order && reader == prefetcher->reader &&
                      index < reader->plan->slice_count;
    /* Taking a little of the streaming budget is better than fetching a slice's logs twice. */
    uint64_t max_bytes = prefetcher->budget / 8 * 5;
    entry own = {0};
    hudic_status status = HUDIC_OK;
    hudic_mutex_lock(&prefetcher->lock);
    bool is_open = is_planned && take_entry(prefetcher, index, &own);
    if (is_planned && index == prefetcher->failed_index) {
        status = (hudic_status)prefetcher->failure.status;
        if (err) *err = prefetcher->failure;
    } else if (!is_open) {
        uint64_t room = max_bytes - HUDIC_MIN(prefetcher->reserved, max_bytes);
        if (read->hfile_lookup) room = HUDIC_MIN(room, MAX_HELD_FOR_LOOKUP);
        bool holds_logs = may_hold_logs(prefetcher, slice, room);
        status = open_entry(prefetcher, reader, read, holds_logs, scratch, &own, err);
    }
    hold_base(prefetcher, &own, max_bytes);
    if (is_planned && may_defer_base(prefetcher, &own)) defer_base(&own);
    if (own.is_deferred) defer_successor(prefetcher, index + 1);
    hudic_buffer_release(&own.ranges);
    assign_free_budget(prefetcher);
    hudic_mutex_unlock(&prefetcher->lock);
    *out = own.slice;
    if (status == HUDIC_OK && prefetcher->reads_rows) hudic_readahead_expect_probe(out);
    return status;
}

/* The slice keeps its reservation, since its base file takes their place. */
void hudic_slice_drop_logs(const hudic_open_slice *slice) {
    for (size_t i = 0; i < slice->read.slice->log_count; i++)
        hudic_file_forget(slice->files[i], (hudic_range){0, UINT64_MAX});
}

void hudic_slice_prefetcher_close(hudic_slice_prefetcher *prefetcher, hudic_open_slice *slice) {
    hudic_slice_close(slice);
    if (!prefetcher) return;
    hudic_mutex_lock(&prefetcher->lock);
    HUDIC_DCHECK(prefetcher->reserved >= slice->reserved);
    prefetcher->reserved -= slice->reserved;
    assign_free_budget(prefetcher);
    hudic_mutex_unlock(&prefetcher->lock);
}

/* ---- Setting up ---- */

static bool may_start_threads(const hudic_reader *reader) {
    uint64_t threads = 0;
    hudic_options_integer(reader->options, HUDIC_OPT_THREADS, 0, UINT64_MAX, &threads, NULL);
    return threads != 1;
}

static hudic_status create(const hudic_reader *reader, uint64_t budget, bool reads_rows,
                           bool opens_in_order, hudic_slice_prefetcher **out, hudic_error *err) {
    size_t max_slices = HUDIC_MIN(reader->plan->slice_count, budget / 2 / SLICE_OVERHEAD);
    size_t threads = may_start_threads(reader)
                         ? HUDIC_MIN(hudic_store_concurrency(reader->store), max_slices)
                         : 0;
    size_t entry_count = 2 * threads + 1;
    hudic_slice_prefetcher *prefetcher =
        hudic_calloc(reader->ctx, 1, sizeof *prefetcher + entry_count * sizeof(entry));
    if (!prefetcher) return hudic_no_memory(reader->ctx, err);
    *prefetcher = (hudic_slice_prefetcher){.reader = reader,
                                           .reads_rows = reads_rows,
                                           .opens_in_order = opens_in_order,
                                           .budget = budget,
                                           .lock = HUDIC_MUTEX_INIT,
                                           .tasks = {.pool = hudic_context_thread_pool(reader->ctx),
                                                     .run = open_next_slice,
                                                     .state = prefetcher,
                                                     .max_tasks = threads},
                                           .slice_opened = HUDIC_COND_INIT,
                                           .entry_count = entry_count,
                                           .failed_index = SIZE_MAX};
    if (!reads_rows) prefetcher->cancel_token = hudic_bound_cancel_token();
    *out = prefetcher;
    return HUDIC_OK;
}

hudic_status hudic_slice_prefetcher_create(const hudic_reader *reader, bool reads_rows,
                                           bool opens_in_order, hudic_slice_prefetcher **out,
                                           hudic_error *err) {
    uint64_t budget = hudic_store_prefetch_budget(reader->store);
    *out = NULL;
    return budget ? create(reader, budget, reads_rows, opens_in_order, out, err) : HUDIC_OK;
}

void hudic_slice_prefetcher_release(hudic_slice_prefetcher *prefetcher) {
    if (!prefetcher) return;
    hudic_task_group_close(&prefetcher->tasks);
    for (size_t i = 0; i < prefetcher->entry_count; i++)
        if (prefetcher->entries[i].state == ENTRY_OPEN)
            discard(prefetcher, &prefetcher->entries[i]);
    close_files(&prefetcher->deferred);
    HUDIC_DCHECK(prefetcher->reserved == 0);
    hudic_cond_destroy(&prefetcher->slice_opened);
    hudic_mutex_destroy(&prefetcher->lock);
    hudic_free(prefetcher);
}

/* Logs that are not held are fetched twice, so a scan opens only as many slices at once as can
 * hold their logs. Slices whose logs would not fit even alone do not count. */
static size_t slices_that_fit(const hudic_plan *plan, uint64_t room) {
    uint64_t bytes = 1, count = 0;
    for (size_t i = 0; i < plan->slice_count; i++) {
        uint64_t own = opening_bytes(&plan->slices[i], true);
        bytes += own <= room ? own : 0;
        count += own <= room;
    }
    return count ? HUDIC_MAX(room * count / bytes, 1) : SIZE_MAX;
}

/* What it takes to hold the logs of the largest slice. Those that need over `most` do not count. */
static uint64_t budget_for_logs(const hudic_plan *plan, uint64_t most) {
    uint64_t needed = 0;
    for (size_t i = 0; i < plan->slice_count; i++) {
        uint64_t own = 2 * opening_bytes(&plan->slices[i], true);
        if (own <= most) needed = HUDIC_MAX(needed, own);
    }
    return needed;
}

/* Streaming takes a request for each column and window, so a scan that needs most of its base
 * files opens only as many at once as it can defer. Those too large for that do not count. */
static size_t base_files_that_fit(const hudic_reader *reader, uint64_t target) {
    const hudic_plan *plan = reader->plan;
    if (reader->conjunct_count || 2 * reader->output.child_count <= plan->schema.child_count)
        return SIZE_MAX;
    uint64_t largest = 0;
    for (size_t i = 0; i < plan->slice_count; i++) {
        const hudic_data_file *base = &plan->slices[i].base;
        if (base->path && base->size <= target && !hudic_slice_is_part(&plan->slices[i]))
            largest = HUDIC_MAX(largest, base->size);
    }
    return largest > max_held_base(reader) ? target / largest : SIZE_MAX;
}

/* The merges keep their total, but for what fetching takes of a limit. */
static void limit_open_slices(hudic_reader *reader, size_t slices, size_t budget) {
    size_t merges = reader->merge_bytes * reader->max_open_slices;
    reader->max_open_slices = HUDIC_MIN(reader->max_open_slices, slices);
    if (merges && reader->has_memory_limit) merges -= budget / 2;
    reader->merge_bytes = merges / reader->max_open_slices;
}

hudic_status hudic_reader_prepare_fetching(hudic_reader *reader, const hudic_reader_config *config,
                                           hudic_error *err) {
    const hudic_reader *owner = config->shares_prefetching_with;
    size_t threads = config->threads;
    if (owner)
        reader->store = hudic_store_retain(owner->store);
    else
        HUDIC_TRY(hudic_store_open_prefetching(reader->ctx, reader->plan->store,
                                               may_start_threads(reader), &reader->store, err));
    size_t budget = hudic_store_prefetch_budget(reader->store);
    if (!budget) return HUDIC_OK;
    size_t for_threads = budget, target = 0;
    if (!owner && config->reads_all_slices) { /* it would fill whatever it planned for */
        for_threads = HUDIC_MIN(budget, BUDGET_PER_THREAD * HUDIC_MAX(threads, 2));
        size_t least = HUDIC_MIN(budget, HUDIC_MAX(for_threads, MIN_BUDGET));
        budget = HUDIC_MAX(least, budget_for_logs(reader->plan, budget));
        if (budget > least) hudic_context_limit_idle_pages(reader->ctx, IDLE_BYTES);
        if (reader->row_limit == UINT64_MAX && !reader->keeps_base_order)
            target = hudic_store_set_prefetch_target(
                reader->store, HUDIC_MAX(least, budget / 2 + for_threads / 4));
    }
    reader->readahead_bytes = for_threads / 4 / threads + 1;
    size_t base_files = base_files_that_fit(reader, target);
    if (base_files != SIZE_MAX) hudic_context_limit_idle_pages(reader->ctx, IDLE_BYTES);
    limit_open_slices(reader, HUDIC_MIN(slices_that_fit(reader->plan, budget / 2), base_files),
                      budget);
    if (owner) {
        reader->prefetcher = owner->prefetcher;
        reader->borrows_prefetcher = true;
        return HUDIC_OK;
    }
    HUDIC_TRY(create(reader, budget, true, config->reads_all_slices, &reader->prefetcher, err));
    reader->prefetcher->max_deferred = target / reader->max_open_slices;
    return HUDIC_OK;
}

void hudic_reader_end_fetching(hudic_reader *reader) {
    if (!reader->borrows_prefetcher) hudic_slice_prefetcher_release(reader->prefetcher);
    hudic_store_release(reader->store);
}
