/* Readahead tells a remote store which byte ranges of a row source will be read. For local files it
 * does nothing.
 *
 * If the needed ranges are small, they are fetched at once and stay cached until the file is closed
 * ("held"). Otherwise they are streamed: each cursor prefetches a window of rows ahead of itself,
 * and drops what it has passed. If they have been asked for in advance ("deferred"), a window only
 * hurries the requests that it meets. All of it is a hint, so a mistake here costs time and never
 * rows.
 */
#ifndef HUDIC_READER_PREFETCH_READAHEAD_H
#define HUDIC_READER_PREFETCH_READAHEAD_H

#include "reader/slice.h"

/* Gives an open source its `readahead`, if the store prefetches and the format can locate its rows.
 */
hudic_status hudic_readahead_attach(hudic_arena *arena, hudic_row_source *source, hudic_error *err);

/* Decides how each column of the base file will be read, and appends to `ranges` a hudic_range for
 * each part that is likely to be needed. It may have to wait for the file's statistics. */
void hudic_readahead_plan_ranges(hudic_open_slice *slice, hudic_buffer *ranges);

/* Starts fetching those ranges, to be held. */
void hudic_readahead_hold_base(hudic_open_slice *slice, const hudic_buffer *ranges);

/* Asks for those ranges in large requests, to be made as memory frees up or cursors come near. */
void hudic_readahead_defer_base(const hudic_open_slice *slice, const hudic_buffer *ranges);

/* A cursor's window is sized for all columns, so a probe of a few would wait at every step. This
 * fetches those whole, if they are no larger than a window, while the logs are being read. */
void hudic_readahead_expect_probe(const hudic_open_slice *slice);

/* Records that the log files are held, so that their cursors need not prefetch. */
void hudic_readahead_note_held_logs(hudic_open_slice *slice);

/* Called before a cursor reads these rows, in the columns from `first` to `end` that are in `mask`,
 * or in all of those if it is NULL. */
void hudic_readahead_follow(hudic_row_cursor *cursor, const hudic_selection *selection,
                            size_t first, size_t end, const uint8_t *mask);

/* Called when a cursor is released. */
void hudic_readahead_leave(hudic_row_cursor *cursor);

#endif
