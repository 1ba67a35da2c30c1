/* Opens the slices of a remote table before the scan reaches them. Opening a slice takes a few
 * requests in sequence, so many slices are opened at once, on the I/O pool. This is the top layer
 * of prefetching; storage/prefetch/prefetch.c lists the others.
 *
 * A file range is *held* if it is fetched whole and stays cached until its slice is closed. The
 * rest is deferred or streamed (readahead.h). A scan plans for as much of the prefetching store's
 * budget as keeps its threads busy and holds one slice's logs, and divides that like this:
 *
 *   1/2  reserved by open slices: footers, logs, and the base file ranges that are held
 *   1/4  streamed ahead of the cursors, in equal parts for the threads
 *   1/4  left for blocks that a reader needs at once
 *
 * A base file that is too large to hold is *deferred* if it fits in the store's target, which all
 * open slices share: it is asked for at once, fetched in large requests as memory frees up, and
 * dropped as it is read. Its slice emits the rows of the logs first and then drops those, so the
 * target need not fit both. The next slice's logs are deferred behind it.
 *
 * Slice `i` can use entry `i` modulo the number of entries, which has three states:
 *
 *   FREE -> OPENING (a pool task opens it) -> OPEN -> FREE (the scan takes it)
 *
 * 1. Slices are opened ahead in plan order, and none is opened twice unless it ran out of memory.
 * 2. The scan waits only for a slice that is OPENING. Any other it opens itself.
 * 3. `reserved` is the sum of the reservations of all slices that are opening or open, including
 *    those that the scan has taken. Opening ahead keeps it within 1/2 of the budget. A slice that
 *    the scan needs now always opens, but holds files only up to 5/8.
 * 4. An error is reported when the scan reaches its slice, and stops all opening ahead. */
#ifndef HUDIC_READER_PREFETCH_SLICES_H
#define HUDIC_READER_PREFETCH_SLICES_H

#include "reader/slice.h"

typedef struct hudic_slice_prefetcher hudic_slice_prefetcher;

/* Gives a reader its prefetching store and slice prefetcher, and takes their memory from its
 * merges. No thread is started yet. */
hudic_status hudic_reader_prepare_fetching(hudic_reader *reader, const hudic_reader_config *config,
                                           hudic_error *err);
void hudic_reader_end_fetching(hudic_reader *reader);

/* Without `reads_rows`, only headers and footers are fetched. The tasks then obey the calling
 * thread's cancel token, so the prefetcher must not outlive the host's call. `opens_in_order` says
 * that the reader will ask for all slices in roughly the plan's order; otherwise each is opened
 * when it is asked for. `*out` is NULL for a local table, and the functions below accept that. */
hudic_status hudic_slice_prefetcher_create(const hudic_reader *reader, bool reads_rows,
                                           bool opens_in_order, hudic_slice_prefetcher **out,
                                           hudic_error *err);
/* Waits for its tasks. The slices that it handed out must have been closed. */
void hudic_slice_prefetcher_release(hudic_slice_prefetcher *prefetcher);

/* As hudic_slice_open() and hudic_slice_close(), for any thread. */
hudic_status hudic_slice_prefetcher_open(hudic_slice_prefetcher *prefetcher,
                                         const hudic_reader *reader, const hudic_slice_read *read,
                                         hudic_decode_scratch *scratch, hudic_open_slice *out,
                                         hudic_error *err);
void hudic_slice_prefetcher_close(hudic_slice_prefetcher *prefetcher, hudic_open_slice *slice);

/* For a slice that `drops_logs`, once they will not be read again. */
void hudic_slice_drop_logs(const hudic_open_slice *slice);

#endif
