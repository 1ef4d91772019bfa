// Arrays of bfloat16 that come by DLPack, which numpy cannot read.
#pragma once

#include "arguments.h"

// How the "dltensor" capsule of DLPack's stable ABI begins.
struct DLTensor {
    enum : uint8_t { ON_CPU = 1, BFLOAT = 4 };

    char *data;
    int32_t device_type, device_id, ndim;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; // strides count items, and are null if those are packed
    uint64_t byte_offset;
};

// Their bits, in place. The capsule keeps the memory for as long as the array keeps the capsule.
inline py::array bf16_from_dlpack(const py::capsule &capsule) {
    const auto *tensor = static_cast<DLTensor *>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (!tensor)
        throw py::error_already_set();
    require(tensor->device_type == DLTensor::ON_CPU, "the array is not on the CPU; move it there");
    require(tensor->type_code == DLTensor::BFLOAT && tensor->bits == 16 && tensor->lanes == 1,
            "the array's type cannot be read; convert it to float32");
    std::vector<py::ssize_t> shape(tensor->shape, tensor->shape + tensor->ndim), strides;
    for (int32_t axis = 0; tensor->strides && axis < tensor->ndim; axis++)
        strides.push_back(tensor->strides[axis] * 2);
    return {py::dtype::of<int16_t>(), shape, strides, tensor->data + tensor->byte_offset, capsule};
}
