"""The `launch` workload with a few lines of C in place of the binding's cuLaunchKernel. Prints its times as JSON."""

import ctypes
import json
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from hipstream_trace.workloads import launch
from hipstream_trace.workloads.backends.cuda import CudaDevice

SOURCE = """
#include <Python.h>
typedef int Launch(void*, int, int, int, int, int, int, int, void*, void**, void**);
static Launch* driver;
static void *kernel, **parameters;

static PyObject* on_stream(PyObject* self, PyObject* stream) {
    PyObject* address = PyNumber_Long(stream);
    int status = driver(kernel, 1, 1, 1, 1, 1, 1, 0, PyLong_AsVoidPtr(address), parameters, NULL);
    Py_DECREF(address);
    return status ? PyErr_Format(PyExc_RuntimeError, "cuLaunchKernel gave %d", status) : Py_NewRef(Py_None);
}

PyObject* launcher(Launch* function, void* its_kernel, void** its_parameters) {
    static PyMethodDef method = {"launch", on_stream, METH_O};
    driver = function, kernel = its_kernel, parameters = its_parameters;
    return PyCFunction_New(&method, NULL);
}
"""


class BareDevice(CudaDevice):
    def prepare(self, wanted):
        with TemporaryDirectory() as folder:
            library, headers = Path(folder, "bare.so"), sysconfig.get_path("include")
            command = ["gcc", "-O2", "-shared", "-fPIC", f"-I{headers}", "-xc", "-", "-o", library]
            subprocess.run(command, input=SOURCE, text=True, check=True)
            launcher = ctypes.PyDLL(library).launcher
        launcher.restype, self.kept = ctypes.py_object, (wanted, packed := wanted.pack())
        return launcher(ctypes.CDLL("libcuda.so.1").cuLaunchKernel, ctypes.c_void_p(int(wanted.function)), packed)


if __name__ == "__main__":
    print(json.dumps({timing.label: timing.ns for timing in launch.run(BareDevice(), launch.Parameters()).timings}))
