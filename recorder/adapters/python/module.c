/* The module, and the control of the run. */
#include "recorder/adapters/python/native.h"

#include "recorder/adapters/adapter.h"

#include <dlfcn.h>

const struct hst_calls *hst_py_calls;
PyObject *hst_py_span_class;
static PyObject *error_class;

static PyObject *raise_error(const char *message)
{
    PyErr_Format(error_class, "%s", message); /* This mends a path that is not UTF-8. */
    return NULL;
}

bool hst_py_connect(void)
{
    if (hst_py_calls)
        return true;
    const struct hst_services *services = hst_adapter_find();
    const char *reason = dlerror();
    if (services)
        hst_py_calls = services->calls;
    else
        raise_error(reason ? reason
                           : "libhindstat does not fit this module; install them together");
    return services != NULL;
}

bool hst_py_read_unsigned(PyObject *number, const char *what, uint64_t *out)
{
    PyObject *integer = PyNumber_Index(number);
    if (!integer)
        return false;
    *out = PyLong_AsUnsignedLongLong(integer);
    Py_DECREF(integer);
    if (*out != UINT64_MAX || !PyErr_Occurred())
        return true;
    PyErr_Format(PyExc_ValueError, "%s must be from 0 to 2**64 - 1", what);
    return false;
}

static PyObject *start(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    (void)module;
    static char *names[] = {"period_ms",  "db",         "config", "node",
                            "labels",     "live_dir",   "trace",  "families",
                            "pmu_events", "pmu_sample", NULL};
    struct hst_options options = {.size = sizeof(options)};
    unsigned long long period_ms = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|Kyyyyyyyyy:start", names, &period_ms,
                                     &options.db, &options.config, &options.node, &options.labels,
                                     &options.live_dir, &options.trace, &options.families,
                                     &options.pmu_events, &options.pmu_sample) ||
        !hst_py_connect())
        return NULL;
    options.period_ms = period_ms;
    PyThreadState *thread = PyEval_SaveThread();
    int rc = hst_py_calls->start(&options);
    PyEval_RestoreThread(thread);
    if (rc < 0 && rc != HST_ESTATE)
        return raise_error(hst_py_calls->last_error());
    return PyBool_FromLong(rc == 0);
}

static PyObject *wait_for(int (*call)(void))
{
    PyThreadState *thread = PyEval_SaveThread();
    int rc = call();
    PyEval_RestoreThread(thread);
    return rc < 0 ? raise_error(hst_py_calls->last_error()) : hst_py_none();
}

static PyObject *flush(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return hst_py_connect() ? wait_for(hst_py_calls->flush) : NULL;
}

static PyObject *reset(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return hst_py_connect() ? wait_for(hst_py_calls->reset) : NULL;
}

static PyObject *stop(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return hst_py_connect() ? wait_for(hst_py_calls->stop) : NULL;
}

static PyObject *trigger(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *reason;
    if (!PyArg_ParseTuple(arguments, "y:trigger", &reason) || !hst_py_connect())
        return NULL;
    hst_py_calls->trigger(reason);
    return hst_py_none();
}

/* Returns the class, with a reference that is never given up. */
static PyObject *add_class(PyObject *module, const char *name, PyObject *class)
{
    if (class && PyModule_AddObject(module, name, class) < 0)
        Py_CLEAR(class);
    Py_XINCREF(class);
    return class;
}

static bool fill_module(PyObject *module)
{
    static const char about_error[] = "The recorder could not start, or could not commit in time.";
    return (error_class = add_class(
                module, "Error", PyErr_NewExceptionWithDoc("hindstat.Error", about_error, 0, 0))) &&
           (hst_py_span_class = add_class(module, "Span", PyType_FromSpec(&hst_py_span_type))) &&
           add_class(module, "Counter", PyType_FromSpec(&hst_py_counter_type)) &&
           add_class(module, "Gauge", PyType_FromSpec(&hst_py_gauge_type)) &&
           add_class(module, "Op", PyType_FromSpec(&hst_py_op_type)) &&
           PyModule_AddStringConstant(module, "VERSION", HST_VERSION) == 0 &&
           hst_py_prepare_spans();
}

HST_ENTRY_POINT PyObject *PyInit__native(void)
{
    static PyMethodDef functions[] = {
        {"start", HST_PY_WITH_KEYWORDS(start), NULL},
        {"flush", flush, METH_NOARGS,
         "flush()\n--\n\nEnds the period now, and returns when it is committed."},
        {"reset", reset, METH_NOARGS,
         "reset()\n--\n\nFlushes; then totals restart at 0 in a new generation. Gauges stay."},
        {"stop", stop, METH_NOARGS, NULL},
        {"trigger", trigger, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hindstat._native",
                                     .m_size = -1, .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
