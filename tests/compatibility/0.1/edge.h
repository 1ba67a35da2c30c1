/* A struct of release 0.1 must be enough for a library whose own has grown. */
#ifndef EDGE_H
#define EDGE_H

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A copy that ends where memory does, so that touching a later release's members is a crash. */
static void *copy_to_edge(const void *value, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) abort();
    return memcpy(pages + page - size, value, size);
}

#define AT_EDGE(value) copy_to_edge(&(value), sizeof(value))

#endif
