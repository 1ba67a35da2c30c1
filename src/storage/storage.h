/* Listing folders and reading ranges of files, wherever they are. All of it is thread-safe. Errors
 * name the file; a missing one is HUDIC_NOT_FOUND. */
#ifndef HUDIC_STORAGE_STORAGE_H
#define HUDIC_STORAGE_STORAGE_H

#include "base/buffer.h"
#include "base/memory/arena.h"
#include "hudic/storage.h"

/* A folder, or a single file, to which paths are relative. "" is the root itself. */
typedef struct hudic_store hudic_store;

/* `location` is a literal path, which may start with `~`, or a URL. Nothing is read yet. */
hudic_status hudic_store_open(hudic_context *ctx, const char *location,
                              const hudic_options *options, hudic_store **out, hudic_error *err);
/* A folder of `parent`, as a store of its own. */
hudic_status hudic_store_open_folder(hudic_context *ctx, hudic_store *parent, const char *folder,
                                     hudic_store **out, hudic_error *err);
hudic_store *hudic_store_retain(hudic_store *store);
void hudic_store_release(hudic_store *store);

/* Absolute, without a trailing slash or secrets; it opens the same store anywhere. */
const char *hudic_store_location(const hudic_store *store);
/* `location`, with the shared access signature that came in the store's own, unless it has one. Use
 * it to open the store again, or another in its account, as the same identity. NULL: no memory. */
const char *hudic_store_sign_location(hudic_arena *arena, const hudic_store *store,
                                      const char *location);

/* Returns `status`. If it is a failure, puts the file and a colon in front of the message. */
hudic_status hudic_file_add_error_context(hudic_status status, const hudic_store *store,
                                          const char *path, hudic_error *err);

/* HUDIC_FAIL() for a sentence about a file, given without its subject: "is missing". */
#define HUDIC_FAIL_FILE(err, status, store, path, ...)                                             \
    (hudic_error_set((err), (status), __VA_ARGS__),                                                \
     hudic_error_prefix_file((err), hudic_store_location(store), (path), " "), (status))
/* Whether requests have so much latency that many should be in flight. */
bool hudic_store_is_remote(const hudic_store *store);
/* How many requests may be in flight; 0 if the store is not remote. */
size_t hudic_store_concurrency(const hudic_store *store);
/* Whether a reader can see a partly written file. Objects appear atomically. Valid only for a store
 * from hudic_store_open(). */
bool hudic_store_shows_unfinished_files(const hudic_store *store);

typedef struct {
    const char *name;
    uint64_t size;
    bool is_folder;
    uint64_t link_target; /* identifies the folder that a local link leads to; else 0 */
} hudic_entry;

/* The entries of one folder, sorted by name. Reads are counted in the arena's context. An object
 * store has no empty folders, unless their writer left markers: they are HUDIC_NOT_FOUND. */
hudic_status hudic_store_list(hudic_store *store, const char *folder, hudic_arena *arena,
                              hudic_entry **entries, size_t *count, hudic_error *err);

/* Replaces the content of `out` with a whole file; more than `limit` bytes is HUDIC_TOO_LARGE. */
hudic_status hudic_store_read_all(hudic_store *store, const char *path, size_t limit,
                                  hudic_buffer *out, hudic_error *err);

/* A file's size, modification time and version. A folder is HUDIC_NOT_FOUND. A host's storage may
 * lack this, and a prefetching store does: that is HUDIC_UNSUPPORTED. */
hudic_status hudic_store_file_info(hudic_context *ctx, hudic_store *store, const char *path,
                                   hudic_file_info *info, hudic_error *err);

/* As hudic_store_read_all(), and `version` is that of the very content that was read. */
hudic_status hudic_store_read_versioned(hudic_store *store, const char *path, size_t limit,
                                        hudic_buffer *out, char version[HUDIC_FILE_VERSION_SIZE],
                                        hudic_error *err);

typedef struct hudic_file hudic_file;

#define HUDIC_SIZE_UNKNOWN UINT64_MAX

/* `size` is what a listing gave: the file is read as if it ended there, and is not touched before
 * the first read. Any number of files may be open. */
hudic_status hudic_file_open(hudic_context *ctx, hudic_store *store, const char *path,
                             uint64_t size, hudic_file **out, hudic_error *err);
void hudic_file_close(hudic_file *file);
uint64_t hudic_file_size(const hudic_file *file);

/* Reads exactly `size` bytes; a range that the file does not have is HUDIC_CORRUPT. It checks for
 * cancellation. Unlike the functions above, it leaves naming the file to the caller, who also names
 * it in errors about its content. */
hudic_status hudic_file_read(hudic_file *file, uint64_t offset, size_t size, void *into,
                             hudic_error *err);

/* ---- Prefetching ---- */

/* Wraps `store` in a prefetching store for one scan, whose files accept read-ahead hints. It
 * fetches on the I/O pool of `ctx` and into its memory. Its release waits for those requests.
 * Without `use_threads`, hints still coalesce requests, which are made when their bytes are first
 * read. A store that is not remote is returned itself, and ignores hints. */
hudic_status hudic_store_open_prefetching(hudic_context *ctx, hudic_store *store, bool use_threads,
                                          hudic_store **out, hudic_error *err);

/* hudic_file_open() of a file in `store`, whose size is measured. If `prefetching` is a prefetching
 * store and `store` is remote, the file shares its requests and its memory. */
hudic_status hudic_file_open_beside(hudic_context *ctx, hudic_store *prefetching,
                                    hudic_store *store, const char *path, hudic_file **out,
                                    hudic_error *err);

/* The most memory that a prefetching store holds: a share of its context's limit. 0 for any other
 * store. */
size_t hudic_store_prefetch_budget(const hudic_store *store);

/* Sets how much the store may hold and still fetch for HUDIC_READ_LATER, which at first is nothing.
 * Returns that, which is less than `bytes` if the budget needs it to be. */
size_t hudic_store_set_prefetch_target(hudic_store *store, size_t bytes);

typedef struct {
    uint64_t offset, size;
} hudic_range;

typedef enum {
    HUDIC_READ_ONCE,  /* dropped soon after they have been read */
    HUDIC_READ_AGAIN, /* kept until they are forgotten, or a read needs the room */
    HUDIC_READ_LATER  /* as ONCE, but fetched after all others, and only within the target */
} hudic_read_intent;

/* Hints that these ranges will be read soon, all at about the same pace, as the columns of a row
 * group are. Earlier hints are fetched first. Ranges may overlap, and may pass the end of the file.
 * Bytes that are cached or in flight are not fetched again, so repeating a hint is cheap, and
 * brings back what was dropped. A hint never fails: the read reports what went wrong.
 *
 * Open files with the same path share their hints, which end when the last one is closed. So a scan
 * can open the files of its next slices and hint at them, before their readers exist. */
void hudic_file_prefetch(hudic_file *file, const hudic_range *ranges, size_t count,
                         hudic_read_intent intent);

/* Hints that a range will not be read any more. */
void hudic_file_forget(hudic_file *file, hudic_range range);

#endif
