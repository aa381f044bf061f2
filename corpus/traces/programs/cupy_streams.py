"""Uses an array on one stream while another fills it. With "ordered", an event stands between."""

import sys

import cupy

fill = cupy.RawKernel(
    'extern "C" __global__ void fill(float* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }',
    "fill",
    options=("-lineinfo",),
)
fill.compile()
values, copy = (cupy.empty(1 << 16, cupy.float32) for _ in range(2))
producer, consumer = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
fill((256,), (256,), (values,), stream=producer)
if sys.argv[1] == "ordered":
    consumer.wait_event(producer.record())
copy.data.copy_from_device_async(values.data, values.nbytes, consumer)
cupy.cuda.Device().synchronize()
