/* NumPy's argmax, which is vectorised by hand. Python is started only to reach that kernel, so the
 * time has none of the interpreter's. */
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>

#include "peers.h"

static PyArray_ArgFunc *argmax;

static void start(peer *self, tokpick_isa isa) {
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    if (isa == TOKPICK_ISA_AVX2)
        setenv("NPY_ENABLE_CPU_FEATURES", "X86_V3", 1);
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    if (PyStatus_Exception(PyConfig_SetBytesString(&config, &config.home, BENCH_NUMPY)) ||
        PyStatus_Exception(Py_InitializeFromConfig(&config)) || PyArray_ImportNumPyAPI() < 0)
        bench_fail("NumPy does not start from %s; run tools/install-peers.sh", BENCH_NUMPY);
    PyConfig_Clear(&config);
    argmax = PyDataType_GetArrFuncs(PyArray_DescrFromType(NPY_FLOAT))->argmax;
    self->version =
        PyUnicode_AsUTF8(PyObject_GetAttrString(PyImport_ImportModule("numpy"), "__version__"));
}

static bool supports(const task *what) {
    return is_plain(what, THE_ARGMAX) || (what->recipe && what->params.temperature == 0);
}

static void run(job *work) {
    npy_intp best;
    argmax((void *)work->row.logits, (npy_intp)work->row.length, &best, NULL);
    work->token = (int32_t)best;
}

AT_START static void add(void) {
    peer *numpy = peer_add("numpy", supports, (procedure){.run = run});
    numpy->needs_vectors = true;
    numpy->start = start;
}
