/*
 * hindstat._native: the calls that must be cheap. The package around it has the rest.
 *
 * (1) It keeps to the stable ABI of Python 3.8, so one file serves every later Python.
 * (2) It looks for the recorder at the first call and not at import, so that it also finds a
 *     static copy in an extension that is imported after it.
 * (3) A call that may wait for the flusher drops the GIL, which a hook of the program may need.
 */
#pragma once

#define Py_LIMITED_API 0x03080000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "recorder/control/calls.h"

/* What Counter, Gauge and Op are made of. */
struct hst_py_series {
    PyObject base;
    void *handle;
};

/* Good once hst_py_connect has returned true, and so wherever there is a series. */
extern const struct hst_calls *hst_py_calls;
extern PyType_Spec hst_py_counter_type, hst_py_gauge_type, hst_py_op_type, hst_py_span_type;
extern PyObject *hst_py_span_class;

/* Those that return bool give false with an exception set. */
bool hst_py_connect(void);
bool hst_py_read_unsigned(PyObject *number, const char *what, uint64_t *out);
bool hst_py_prepare_spans(void);
PyObject *hst_py_new_span(PyObject *op, PyObject *arguments, PyObject *keywords);

/* In the headers of later Pythons, Py_RETURN_NONE takes no reference, which earlier ones need. */
static inline PyObject *hst_py_none(void)
{
    Py_INCREF(Py_None);
    return Py_None;
}

static inline PyObject *hst_py_allocate(PyTypeObject *type)
{
    return ((allocfunc)PyType_GetSlot(type, Py_tp_alloc))(type, 0);
}

static inline void hst_py_free(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

#define HST_PY_WITH_KEYWORDS(function)                                                             \
    (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS
