/* hudic_storage over an object with the methods of hudic._filesystem.Storage. */
#include "native.h"

#include "hudic/storage.h"

/* `entries` is a list of names with their sizes, which for folders are negative. */
static hudic_status add_entries(PyObject *entries, hudic_listing *listing, hudic_error *err) {
    hudic_status status = HUDIC_OK;
    for (Py_ssize_t i = 0; status == HUDIC_OK && i < PyList_Size(entries); i++) {
        const char *name;
        long long size;
        if (!PyArg_ParseTuple(PyList_GetItem(entries, i), "sL", &name, &size)) break;
        status = size < 0 ? hudic_listing_add_folder(listing, name, err)
                          : hudic_listing_add_file(listing, name, (uint64_t)size, err);
    }
    return status;
}

static hudic_status list_folder(void *storage, const char *path, hudic_listing *listing,
                                hudic_error *err) {
    PyGILState_STATE state;
    if (!hudic_py_enter(&state, err)) return HUDIC_CANCELLED;
    PyObject *entries = PyObject_CallMethod(storage, "entries", "s", path);
    hudic_status added = entries ? add_entries(entries, listing, err) : HUDIC_OK;
    Py_XDECREF(entries);
    hudic_status status = hudic_py_leave(state, err);
    return status == HUDIC_OK ? added : status;
}

static hudic_status file_size(void *storage, const char *path, uint64_t *size, hudic_error *err) {
    PyGILState_STATE state;
    if (!hudic_py_enter(&state, err)) return HUDIC_CANCELLED;
    PyObject *answer = PyObject_CallMethod(storage, "size", "s", path);
    if (answer) *size = PyLong_AsUnsignedLongLong(answer);
    Py_XDECREF(answer);
    return hudic_py_leave(state, err);
}

static hudic_status read_range(void *storage, const char *path, uint64_t offset, size_t size,
                               void *into, hudic_error *err) {
    PyGILState_STATE state;
    if (!hudic_py_enter(&state, err)) return HUDIC_CANCELLED;
    PyObject *answer = PyObject_CallMethod(storage, "read", "sKn", path, (unsigned long long)offset,
                                           (Py_ssize_t)size);
    char *bytes;
    Py_ssize_t got;
    if (answer && PyBytes_AsStringAndSize(answer, &bytes, &got) == 0) {
        if ((size_t)got == size)
            WITHOUT_GIL(memcpy(into, bytes, size));
        else
            PyErr_Format(PyExc_OSError, "asked for %zu bytes, and got %zd", size, got);
    }
    Py_XDECREF(answer);
    return hudic_py_leave(state, err);
}

hudic_status hudic_py_set_storage(hudic_options *options, PyObject *storage, size_t concurrency,
                                  hudic_error *err) {
    const hudic_storage functions = {.struct_size = sizeof functions,
                                     .data = storage,
                                     .concurrency = concurrency,
                                     .list = list_folder,
                                     .file_size = file_size,
                                     .read = read_range,
                                     .release = hudic_py_forget};
    hudic_status status = hudic_options_set_storage(options, &functions, err);
    if (status == HUDIC_OK) Py_INCREF(storage);
    return status;
}
