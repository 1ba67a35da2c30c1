/* Filters, from SQL or from the steps of the builder. */
#include "native.h"

static PyObject *parse_filter(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *sql;
    hudic_filter *filter;
    hudic_error err;
    if (!PyArg_ParseTuple(arguments, "s", &sql)) return NULL;
    if (hudic_filter_parse(sql, &filter, &err) != HUDIC_OK) return hudic_py_raise(&err);
    return hudic_py_handle(FILTER_HANDLE, filter);
}

static void push_column(hudic_filter_builder *builder, PyObject *path) {
    size_t count;
    const char **names = hudic_py_strings(path, &count);
    if (names) hudic_filter_push_column(builder, names, count);
    free(names);
}

/* A step is the name of a call of the builder, and its argument. A failure sets an exception. */
static void take_step(hudic_filter_builder *builder, const char *step, PyObject *value) {
    const char *text;
    Py_ssize_t size;
    hudic_filter *filter;
    int op;
    if (strcmp(step, "column") == 0)
        push_column(builder, value);
    else if (strcmp(step, "null") == 0)
        hudic_filter_push_null(builder);
    else if (strcmp(step, "bool") == 0)
        hudic_filter_push_bool(builder, value == Py_True);
    else if (strcmp(step, "integer") == 0)
        hudic_filter_push_integer(builder, PyLong_AsLongLong(value));
    else if (strcmp(step, "double") == 0)
        hudic_filter_push_double(builder, PyFloat_AsDouble(value));
    else if (strcmp(step, "date") == 0)
        hudic_filter_push_date(builder, (int32_t)PyLong_AsLong(value));
    else if (strcmp(step, "timestamp") == 0)
        hudic_filter_push_timestamp(builder, PyLong_AsLongLong(value));
    else if (strcmp(step, "decimal") == 0 && PyArg_Parse(value, "s", &text))
        hudic_filter_push_decimal(builder, text);
    else if (strcmp(step, "text") == 0 && PyArg_Parse(value, "s#", &text, &size))
        hudic_filter_push_text(builder, text, (size_t)size);
    else if (strcmp(step, "bytes") == 0 && PyArg_Parse(value, "y#", &text, &size))
        hudic_filter_push_bytes(builder, text, (size_t)size);
    else if (strcmp(step, "filter") == 0 && hudic_py_to_filter(value, &filter))
        hudic_filter_push_filter(builder, filter);
    else if (strcmp(step, "apply") == 0 && PyArg_ParseTuple(value, "in", &op, &size))
        hudic_filter_apply(builder, (hudic_filter_operator)op, (size_t)size);
    else if (!PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "%s is not a step of a filter", step);
}

static PyObject *build_filter(PyObject *Py_UNUSED(module), PyObject *steps) {
    hudic_filter_builder *builder;
    hudic_filter *filter = NULL;
    hudic_error err;
    if (hudic_filter_builder_create(&builder, &err) != HUDIC_OK) return hudic_py_raise(&err);
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyList_Size(steps); i++) {
        const char *step;
        PyObject *value;
        if (PyArg_ParseTuple(PyList_GetItem(steps, i), "sO", &step, &value))
            take_step(builder, step, value);
    }
    if (!PyErr_Occurred() && hudic_filter_builder_finish(builder, &filter, &err) != HUDIC_OK)
        hudic_py_raise(&err);
    hudic_filter_builder_release(builder);
    return filter ? hudic_py_handle(FILTER_HANDLE, filter) : NULL;
}

PyMethodDef hudic_py_filter_functions[] = {{"parse_filter", parse_filter, METH_VARARGS, NULL},
                                           {"build_filter", build_filter, METH_O, NULL},
                                           {0}};
