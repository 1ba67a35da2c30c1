/* The changes command, and its checkpoint file. */
#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CHECKPOINT_BYTES = 1 << 20 };

typedef struct {
    char *path, *folder; /* with links followed */
    char *token;         /* NULL: there is no file yet */
    mode_t mode;
} checkpoint_file;

static hudic_status fail(const char *verb, const char *path, hudic_error *err) {
    return CLI_FAIL(err, HUDIC_IO, "cannot %s the checkpoint %s: %s", verb, path, strerror(errno));
}

static hudic_status read_token(checkpoint_file *file, mode_t mode, hudic_error *err) {
    if (!S_ISREG(mode))
        return CLI_FAIL(err, HUDIC_INVALID, "the checkpoint %s is not a plain file", file->path);
    file->mode = mode & (S_IRWXU | S_IRWXG | S_IRWXO);
    file->token = calloc(MOST_CHECKPOINT_BYTES + 1, 1);
    if (!file->token) return CLI_NO_MEMORY(err);
    FILE *in = fopen(file->path, "re");
    if (!in) return fail("read", file->path, err);
    fread(file->token, 1, MOST_CHECKPOINT_BYTES, in);
    hudic_status status = ferror(in) ? fail("read", file->path, err) : HUDIC_OK;
    fclose(in);
    return status;
}

/* A checkpoint that could not be written is refused before any row goes out. */
static hudic_status open_checkpoint(const char *path, checkpoint_file *file, hudic_error *err) {
    struct stat found;
    bool exists = stat(path, &found) == 0;
    if (!exists && errno != ENOENT) return fail("read", path, err);
    file->path = exists ? realpath(path, NULL) : strdup(path);
    if (!file->path) return fail("read", path, err);
    char *copy = strdup(file->path);
    file->folder = copy ? strdup(dirname(copy)) : NULL;
    free(copy);
    if (!file->folder) return CLI_NO_MEMORY(err);
    if (exists) CLI_TRY(read_token(file, found.st_mode, err));
    if (access(file->folder, W_OK | X_OK) != 0) return fail("write", path, err);
    if (exists) return HUDIC_OK;
    mode_t mask = umask(0);
    umask(mask);
    file->mode = 0666 & ~mask;
    return HUDIC_OK;
}

static void sync_folder(const char *folder) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return;
    fsync(fd);
    close(fd);
}

static hudic_status replace_checkpoint(const checkpoint_file *file, const char *token,
                                       hudic_error *err) {
    char *temporary;
    if (asprintf(&temporary, "%s/.hudic-XXXXXX", file->folder) < 0) return CLI_NO_MEMORY(err);
    int fd = mkstemp(temporary);
    if (fd >= 0) fchmod(fd, file->mode); /* some file systems have no modes */
    bool is_in_place = fd >= 0 && dprintf(fd, "%s\n", token) > 0 &&
                       (fsync(fd) == 0 || errno == EINVAL) && rename(temporary, file->path) == 0;
    hudic_status status = is_in_place ? HUDIC_OK : fail("write", file->path, err);
    if (fd >= 0) close(fd);
    if (fd >= 0 && !is_in_place) unlink(temporary);
    if (is_in_place) sync_folder(file->folder);
    free(temporary);
    return status;
}

/* Rows in a file must outlast a crash as the checkpoint does. Rows that lie unread in a pipe whose
 * reader has gone were never delivered. */
static hudic_status settle_standard_output(cli_call *call, hudic_error *err) {
    struct stat out;
    if (fstat(STDOUT_FILENO, &out) != 0) return HUDIC_OK;
    if (S_ISREG(out.st_mode) && fsync(STDOUT_FILENO) != 0 && errno != EINVAL)
        return CLI_FAIL(err, HUDIC_IO, "cannot write the output: %s", strerror(errno));
    struct pollfd end = {.fd = STDOUT_FILENO};
    int unread = 0;
    call->output_closed = S_ISFIFO(out.st_mode) && poll(&end, 1, 0) > 0 &&
                          ioctl(STDOUT_FILENO, FIONREAD, &unread) == 0 && unread > 0;
    return call->output_closed ? CLI_FAIL(err, HUDIC_IO, "the output was closed") : HUDIC_OK;
}

static hudic_status deliver(cli_call *call, const checkpoint_file *file, hudic_scan *scan,
                            hudic_error *err) {
    const char *token = hudic_scan_checkpoint(scan);
    if (file->path && !token)
        return CLI_FAIL(
            err, HUDIC_HISTORY_EXPIRED,
            "the snapshot at --until is archived, and can have no checkpoint; give a later time");
    CLI_TRY(hudic_cli_write_rows(call, scan, err));
    if (!file->path) return HUDIC_OK;
    if (hudic_cli_interruption()) return CLI_FAIL(err, HUDIC_CANCELLED, "interrupted");
    CLI_TRY(settle_standard_output(call, err));
    return replace_checkpoint(file, token, err);
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The checkpoint would replace the rows. Neither file need exist yet. */
static hudic_status check_apart(const char *output, const checkpoint_file *file, hudic_error *err) {
    char *copy = strdup(output);
    if (!copy) return CLI_NO_MEMORY(err);
    bool same =
        is_same_file(output, file->path) || (!strcmp(name_of(output), name_of(file->path)) &&
                                             is_same_file(dirname(copy), file->folder));
    free(copy);
    return same ? CLI_FAIL(err, HUDIC_INVALID, "--output and --checkpoint must be different files")
                : HUDIC_OK;
}

static hudic_status prepare_checkpoint(cli_call *call, checkpoint_file *file, hudic_error *err) {
    const char *path = hudic_cli_value(call, FLAG_CHECKPOINT),
               *output = hudic_cli_value(call, FLAG_OUTPUT);
    if (!path) return HUDIC_OK;
    if (hudic_options_get(call->options, "hudic.limit"))
        return CLI_FAIL(err, HUDIC_INVALID,
                        "--limit cannot go with --checkpoint: the changes beyond it would be lost");
    /* A table that showed only its first rows would lose the others too. */
    CLI_TRY(hudic_options_set(call->options, "hudic.output.table.rows", "0", err));
    CLI_TRY(open_checkpoint(path, file, err));
    return output ? check_apart(output, file, err) : HUDIC_OK;
}

static hudic_status open_changes(const cli_query *query, const checkpoint_file *file,
                                 hudic_scan **scan, hudic_error *err) {
    hudic_error cause;
    hudic_status status =
        hudic_table_changes(query->table, &query->query, file->token, scan, &cause);
    if (status == HUDIC_OK) return HUDIC_OK;
    if (file->token && strstr(cause.message, "checkpoint"))
        return CLI_FAIL(err, status, "%s: %s", file->path, cause.message);
    *err = cause;
    return status;
}

hudic_status hudic_cli_changes(cli_call *call, hudic_error *err) {
    checkpoint_file file = {0};
    cli_query query = {0};
    hudic_scan *scan = NULL;
    hudic_status status = prepare_checkpoint(call, &file, err);
    if (status == HUDIC_OK) status = hudic_cli_query_open(call, &query, err);
    if (status == HUDIC_OK) status = open_changes(&query, &file, &scan, err);
    if (status == HUDIC_OK) status = deliver(call, &file, scan, err);
    hudic_scan_release(scan);
    hudic_cli_query_close(&query);
    free(file.path);
    free(file.folder);
    free(file.token);
    return status;
}
