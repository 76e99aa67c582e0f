/* The classes Counter, Gauge and Op. Each object holds one handle for as long as it lives. */
#include "recorder/adapters/python/native.h"

enum { FLAGS = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE };

struct texts {
    const char *name, *labels, *unit, *help;
};

static void *handle_of(PyObject *series)
{
    return ((struct hst_py_series *)series)->handle;
}

static PyObject *new_series(PyTypeObject *type, PyObject *arguments,
                            void *(*get)(const struct texts *texts))
{
    struct texts texts;
    if (!PyArg_ParseTuple(arguments, "yyyy", &texts.name, &texts.labels, &texts.unit,
                          &texts.help) ||
        !hst_py_connect())
        return NULL;
    PyObject *series = hst_py_allocate(type);
    if (!series)
        return NULL;
    ((struct hst_py_series *)series)->handle = get(&texts);
    /* A name may come from a request, so it is no reason to fail the program. */
    if (hst_py_calls->is_overflow(handle_of(series)) &&
        PyErr_WarnFormat(PyExc_RuntimeWarning, 2, "recording into hindstat.overflow: %s",
                         hst_py_calls->last_error()) < 0)
        Py_CLEAR(series);
    return series;
}

static void *get_counter(const struct texts *texts)
{
    hst_counter *counter = hst_py_calls->counter_get(texts->name, texts->labels);
    if (*texts->unit || *texts->help)
        hst_py_calls->counter_describe(counter, texts->unit, texts->help);
    return counter;
}

static PyObject *new_counter(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    return new_series(type, arguments, get_counter);
}

static void free_counter(PyObject *counter)
{
    hst_py_calls->counter_release(handle_of(counter));
    hst_py_free(counter);
}

static PyObject *add_to_counter(PyObject *counter, PyObject *arguments)
{
    PyObject *number = NULL;
    uint64_t n = 1;
    if (!PyArg_UnpackTuple(arguments, "add", 0, 1, &number) ||
        (number && !hst_py_read_unsigned(number, "an increment", &n)))
        return NULL;
    hst_py_calls->counter_add(handle_of(counter), n);
    return hst_py_none();
}

static PyObject *observe(PyObject *counter, PyObject *number)
{
    uint64_t total;
    if (!hst_py_read_unsigned(number, "a total", &total))
        return NULL;
    hst_py_calls->counter_observe(handle_of(counter), total);
    return hst_py_none();
}

static PyObject *read_counter(PyObject *counter, void *unused)
{
    (void)unused;
    return PyLong_FromUnsignedLongLong(hst_py_calls->counter_value(handle_of(counter)));
}

static PyMethodDef counter_methods[] = {
    {"add", add_to_counter, METH_VARARGS, "add($self, n=1, /)\n--\n\nAdds a whole number."},
    {"observe", observe, METH_O,
     "observe($self, total, /)\n--\n\nFor a total that is kept elsewhere. A drop is a restart."},
    {0},
};

static PyGetSetDef counter_properties[] = {
    {"value", read_counter, .doc = "The total since the start or the last reset; 0 while off."},
    {0},
};

static PyType_Slot counter_slots[] = {
    {Py_tp_new, new_counter},
    {Py_tp_dealloc, free_counter},
    {Py_tp_methods, counter_methods},
    {Py_tp_getset, counter_properties},
    {0},
};

PyType_Spec hst_py_counter_type = {"hindstat._native.Counter", sizeof(struct hst_py_series),
                                   .flags = FLAGS, .slots = counter_slots};

static void *get_gauge(const struct texts *texts)
{
    hst_gauge *gauge = hst_py_calls->gauge_get(texts->name, texts->labels);
    if (*texts->unit || *texts->help)
        hst_py_calls->gauge_describe(gauge, texts->unit, texts->help);
    return gauge;
}

static PyObject *new_gauge(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    return new_series(type, arguments, get_gauge);
}

static void free_gauge(PyObject *gauge)
{
    hst_py_calls->gauge_release(handle_of(gauge));
    hst_py_free(gauge);
}

static PyObject *move_gauge(PyObject *gauge, PyObject *number, void (*move)(hst_gauge *, double))
{
    double value = PyFloat_AsDouble(number);
    if (value == -1 && PyErr_Occurred())
        return NULL;
    move(handle_of(gauge), value);
    return hst_py_none();
}

static PyObject *set_gauge(PyObject *gauge, PyObject *number)
{
    return move_gauge(gauge, number, hst_py_calls->gauge_set);
}

static PyObject *add_to_gauge(PyObject *gauge, PyObject *number)
{
    return move_gauge(gauge, number, hst_py_calls->gauge_add);
}

static PyMethodDef gauge_methods[] = {
    {"set", set_gauge, METH_O, "set($self, value, /)\n--\n\nSets the level."},
    {"add", add_to_gauge, METH_O, "add($self, change, /)\n--\n\nMoves the level up or down."},
    {0},
};

static PyType_Slot gauge_slots[] = {
    {Py_tp_new, new_gauge},
    {Py_tp_dealloc, free_gauge},
    {Py_tp_methods, gauge_methods},
    {0},
};

PyType_Spec hst_py_gauge_type = {"hindstat._native.Gauge", sizeof(struct hst_py_series),
                                 .flags = FLAGS, .slots = gauge_slots};

static void *get_op(const struct texts *texts)
{
    hst_op *op = hst_py_calls->op_get(texts->name, texts->labels);
    if (*texts->help)
        hst_py_calls->op_describe(op, texts->help);
    return op;
}

static PyObject *new_op(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    return new_series(type, arguments, get_op);
}

static void free_op(PyObject *op)
{
    hst_py_calls->op_release(handle_of(op));
    hst_py_free(op);
}

static PyObject *record(PyObject *op, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"duration_ns", "outcome", "id", NULL};
    PyObject *duration;
    PyObject *id_or_none = Py_None;
    int outcome = HST_OK;
    uint64_t duration_ns;
    uint64_t id;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|i$O:record", names, &duration,
                                     &outcome, &id_or_none) ||
        !hst_py_read_unsigned(duration, "a duration", &duration_ns))
        return NULL;
    if (id_or_none == Py_None)
        hst_py_calls->op_record(handle_of(op), duration_ns, (enum hst_outcome)outcome);
    else if (hst_py_read_unsigned(id_or_none, "an id", &id))
        hst_py_calls->op_record_id(handle_of(op), duration_ns, (enum hst_outcome)outcome, id);
    else
        return NULL;
    return hst_py_none();
}

static PyObject *count(PyObject *op, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"outcome", NULL};
    int outcome = HST_OK;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|i:count", names, &outcome))
        return NULL;
    hst_py_calls->op_count(handle_of(op), (enum hst_outcome)outcome);
    return hst_py_none();
}

static PyMethodDef op_methods[] = {
    {"record", HST_PY_WITH_KEYWORDS(record),
     "record($self, duration_ns, outcome=0, *, id=None)\n--\n\nA call that the caller timed."},
    {"count", HST_PY_WITH_KEYWORDS(count),
     "count($self, outcome=0)\n--\n\nA call that was not timed."},
    {"span", HST_PY_WITH_KEYWORDS(hst_py_new_span),
     "span($self, id=None)\n--\n\nA call to time, for `with` or `async with`."},
    {0},
};

static PyType_Slot op_slots[] = {
    {Py_tp_new, new_op},
    {Py_tp_dealloc, free_op},
    {Py_tp_methods, op_methods},
    {0},
};

PyType_Spec hst_py_op_type = {"hindstat._native.Op", sizeof(struct hst_py_series), .flags = FLAGS,
                              .slots = op_slots};
