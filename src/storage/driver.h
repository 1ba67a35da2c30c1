/* What each kind of storage implements. Paths are relative to the store's root. A driver says what
 * went wrong; storage.c names the file. */
#ifndef HUDIC_STORAGE_DRIVER_H
#define HUDIC_STORAGE_DRIVER_H

#include <stdatomic.h>

#include "base/cursor.h"
#include "storage/storage.h"

/* The entries of a folder, in the order in which they were found. */
typedef struct hudic_listing {
    hudic_arena *arena;
    hudic_entry *entries;
    size_t count;
} hudic_listing;

hudic_status hudic_listing_add(hudic_listing *listing, hudic_bytes name, uint64_t size,
                               bool is_folder, hudic_error *err);

typedef struct {
    hudic_status (*list)(hudic_store *store, const char *folder, hudic_listing *listing,
                         hudic_error *err);
    /* Sets `file->size`. */
    hudic_status (*measure)(hudic_file *file, hudic_error *err);
    /* The range is not empty, and lies within `file->size`. */
    hudic_status (*read)(hudic_file *file, uint64_t offset, size_t size, void *into,
                         hudic_error *err);
    void (*close)(hudic_file *file);
} hudic_driver;

struct hudic_store {
    atomic_size_t references;
    hudic_context *ctx;
    const hudic_driver *driver;
    char *location;
    bool is_remote;
};

struct hudic_file {
    hudic_context *ctx;
    hudic_store *store;
    char *full_path; /* the store's location, then the path */
    uint64_t size;
    atomic_int descriptor; /* of a local file, or -1 */
};

/* The store's location and `path`, joined. NULL means hudic_no_memory(). */
char *hudic_store_full_path(hudic_context *ctx, const hudic_store *store, const char *path);

/* Sets the driver and the location of `store`, from a path or a file: URI. */
hudic_status hudic_local_open(hudic_store *store, const char *location, hudic_error *err);

#endif
