/*
 * The class Span, a context manager.
 *
 * (1) Code that can be suspended does not nest with the rest of its thread. So a span that is
 *     entered in a coroutine or a generator is an async one, with `with` as with `async with`.
 * (2) A span holds its op, so the series outlives it.
 */
#include "recorder/adapters/python/native.h"

#include <structmember.h>

/* In `co_flags`: a generator, a coroutine, and an async generator, as `inspect` documents them. */
enum { CAN_BE_SUSPENDED = 0x20 | 0x80 | 0x200 };

struct span {
    PyObject base;
    PyObject *op;
    uint64_t id;
    bool has_id;
    enum { CLOSED, NESTED, ASYNC } state;
    int outcome;
    hst_span nested;
    hst_async async;
};

static struct {
    PyObject *f_code, *co_flags, *outcome_of, *ready;
} interned;

bool hst_py_prepare_spans(void)
{
    return (interned.f_code = PyUnicode_InternFromString("f_code")) &&
           (interned.co_flags = PyUnicode_InternFromString("co_flags")) &&
           (interned.outcome_of = PyUnicode_InternFromString("_outcome_of")) &&
           (interned.ready = PyUnicode_InternFromString("_ready"));
}

PyObject *hst_py_new_span(PyObject *op, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"id", NULL};
    PyObject *id_or_none = Py_None;
    uint64_t id = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:span", names, &id_or_none) ||
        (id_or_none != Py_None && !hst_py_read_unsigned(id_or_none, "an id", &id)))
        return NULL;
    struct span *span = (struct span *)hst_py_allocate((PyTypeObject *)hst_py_span_class);
    if (span) {
        Py_INCREF(op);
        span->op = op;
        span->id = id;
        span->has_id = id_or_none != Py_None;
    }
    return (PyObject *)span;
}

static PyObject *refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)type, (void)arguments, (void)keywords;
    PyErr_SetString(PyExc_TypeError, "a Span comes from Op.span()");
    return NULL;
}

static void free_span(PyObject *span)
{
    Py_DECREF(((struct span *)span)->op);
    hst_py_free(span);
}

static bool caller_can_be_suspended(void)
{
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    PyObject *code = frame ? PyObject_GetAttr(frame, interned.f_code) : NULL;
    PyObject *flags = code ? PyObject_GetAttr(code, interned.co_flags) : NULL;
    bool can = flags && PyLong_AsLong(flags) & CAN_BE_SUSPENDED;
    if (!flags)
        PyErr_Clear(); /* An audit hook may refuse. The call is still counted rightly. */
    Py_XDECREF(flags);
    Py_XDECREF(code);
    return can;
}

static PyObject *begin(struct span *span, bool is_async)
{
    if (span->state != CLOSED) {
        PyErr_SetString(PyExc_RuntimeError, "this span is open; get one for each call");
        return NULL;
    }
    const struct hst_calls *calls = hst_py_calls;
    hst_op *op = ((struct hst_py_series *)span->op)->handle;
    span->state = is_async ? ASYNC : NESTED;
    span->outcome = HST_OK;
    if (is_async)
        span->async = span->has_id ? calls->async_begin_id(op, span->id) : calls->async_begin(op);
    else
        span->nested = span->has_id ? calls->begin_id(op, span->id) : calls->begin(op);
    Py_INCREF(&span->base);
    return &span->base;
}

static PyObject *enter(PyObject *span, PyObject *unused)
{
    (void)unused;
    return begin((struct span *)span, caller_can_be_suspended());
}

/* The program's own exception goes on, even if this cannot tell what it means. */
static int outcome_of(const struct span *span, PyObject *exception)
{
    PyObject *answer = PyObject_CallMethodObjArgs(span->op, interned.outcome_of, exception, NULL);
    long outcome = answer ? PyLong_AsLong(answer) : -1;
    Py_XDECREF(answer);
    if (outcome < 0 && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    return outcome < 0 ? HST_FAIL : (int)outcome;
}

static PyObject *leave(PyObject *self, PyObject *arguments)
{
    struct span *span = (struct span *)self;
    PyObject *type;
    PyObject *exception;
    PyObject *traceback;
    if (!PyArg_UnpackTuple(arguments, "__exit__", 3, 3, &type, &exception, &traceback))
        return NULL;
    if (type != Py_None && span->outcome == HST_OK)
        span->outcome = outcome_of(span, exception);
    if (span->state == NESTED)
        hst_py_calls->end(span->nested, (enum hst_outcome)span->outcome);
    else if (span->state == ASYNC)
        hst_py_calls->async_end(span->async, (enum hst_outcome)span->outcome);
    span->state = CLOSED;
    return type != Py_None && PyErr_Occurred() ? NULL : hst_py_none();
}

/* Takes over a result, and gives a coroutine that returns it at once. */
static PyObject *as_awaitable(PyObject *span, PyObject *result)
{
    if (!result)
        return NULL;
    PyObject *op = ((struct span *)span)->op;
    PyObject *awaitable = PyObject_CallMethodObjArgs(op, interned.ready, result, NULL);
    Py_DECREF(result);
    return awaitable;
}

static PyObject *enter_async(PyObject *span, PyObject *unused)
{
    (void)unused;
    return as_awaitable(span, begin((struct span *)span, true));
}

static PyObject *leave_async(PyObject *span, PyObject *arguments)
{
    return as_awaitable(span, leave(span, arguments));
}

static PyMethodDef methods[] = {
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", leave, METH_VARARGS, NULL},
    {"__aenter__", enter_async, METH_NOARGS, NULL},
    {"__aexit__", leave_async, METH_VARARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"outcome", T_INT, offsetof(struct span, outcome),
     .doc = "How the call ended. While it is OK, an exception that leaves the block decides."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "One timed and traced call of an op. It comes from Op.span()."},
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, free_span},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {0},
};

PyType_Spec hst_py_span_type = {"hindstat.Span", sizeof(struct span), .flags = Py_TPFLAGS_DEFAULT,
                                .slots = slots};
