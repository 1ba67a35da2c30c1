/* What the fuzz targets share. Each input runs under a memory limit, on files that exist only in
 * memory, and must leave nothing allocated. Some inputs run again with one allocation failing. */
#ifndef HUDIC_FUZZ_HARNESS_H
#define HUDIC_FUZZ_HARNESS_H

#include "base/options.h"
#include "base/text.h"
#include "storage/storage.h"

#define FUZZ_LOCATION "m" /* of the files in memory */
#define FUZZ_MOST_FILES 256

typedef struct {
    char path[256];
    hudic_bytes content;
} fuzz_file;

typedef struct {
    hudic_bytes input;
    hudic_context *ctx;
    hudic_arena arena;
    hudic_error *err;
    hudic_options *options; /* the allocator, the files below as storage, and one thread */
    hudic_store *store;     /* at FUZZ_LOCATION */
    hudic_file *file;       /* of fuzz_open() */
    fuzz_file *files;
    size_t file_count;
    uint64_t random;
} fuzz_run;

/* Each target defines this. Any status may be returned, if `run->err` agrees with it. */
hudic_status fuzz_target(fuzz_run *run);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

/* Checks that a failure is described as the interface promises, and is true if there was none. For
 * steps after whose failure the target goes on. */
bool fuzz_ok(fuzz_run *run, hudic_status status);

/* The next of a sequence of numbers below `bound` that is the same for every input. */
size_t fuzz_random(fuzz_run *run, size_t bound);

/* A copy with a NUL after it. */
hudic_status fuzz_text(fuzz_run *run, hudic_bytes bytes, const char **out);

/* What comes before the first `mark`, or everything. `rest` keeps what follows the mark. */
hudic_bytes fuzz_cut(hudic_bytes *rest, const char *mark);

/* ---- storage.c ---- */

hudic_storage fuzz_storage(fuzz_run *run);
void fuzz_add_file(fuzz_run *run, hudic_bytes path, hudic_bytes content);
const fuzz_file *fuzz_find_file(const fuzz_run *run, const char *path); /* or NULL */

/* Makes `content` the one open file, `run->file`. */
hudic_status fuzz_open(fuzz_run *run, hudic_bytes content);

/* Adds the files of a bundle, in which each is "\n@@", its path, "\n" and its content. Returns what
 * comes before the first. */
hudic_bytes fuzz_add_bundle(fuzz_run *run, hudic_bytes bundle);

#endif
