"""CUDA C++ and configurations in the shapes that make analyzers go quadratic.

Each gives its files by name.
"""

from collections.abc import Callable

Files = dict[str, list[str]]

IDLE = "__global__ void idle(int *p) { *p = 0; }"


def launches_in_a_switch(count: int) -> Files:
    cases = (f"case {i}: idle<<<{i + 1}, 32>>>(p); break;" for i in range(count))
    return {"main.cu": [IDLE, "void run(int which, int *p) { switch (which) {", *cases, "} }"]}


def kernels_sharing_externs(count: int) -> Files:
    return {
        "main.cu": [
            *(f"extern __device__ void outside{i}(int *p);" for i in range(count)),
            "__device__ void all(int *p) {",
            *(f"outside{i}(p);" for i in range(count)),
            "}",
            *(f"__global__ void kernel{i}(int *p) {{ all(p); }}" for i in range(count)),
        ]
    }


def kernels_along_a_chain(count: int) -> Files:
    lines = ["__device__ int link0(int x) { return x; }"]
    for i in range(1, count):
        lines.append(f"__device__ int link{i}(int x) {{ return link{i - 1}(x) + 1; }}")
        lines.append(f"__global__ void kernel{i}(int *p) {{ p[threadIdx.x] = link{i}(1); }}")
    return {"main.cu": lines}


def overloads(count: int) -> Files:
    each = (f"struct T{i} {{}}; void put(T{i}, int *p) {{ *p = {i}; }}" for i in range(count))
    calls = (f"put(T{i}(), &n);" for i in range(count))
    return {"main.cu": [IDLE, *each, "int main() { int n;", *calls, "idle<<<n, 1>>>(0); }"]}


def kernel_sections(count: int) -> Files:
    return {
        "main.cu": [f"__global__ void kernel{i}() {{}}" for i in range(count)],
        "ptxlint.toml": [
            f'[[kernel]]\nname = "kernel{i}"\nlaunch.block = 64' for i in range(count)
        ],
    }


def namespaces(count: int) -> Files:
    body = IDLE + " void run(int *p) { idle<<<1, 1>>>(p); }"
    return {"main.cu": [f"namespace space{i} {{ {body} }}" for i in range(count)]}


def branches_on_data(count: int) -> Files:
    each = (f"{{ float v = p[{i}]; if (v > 0) p[{i}] = 0; }}" for i in range(count))
    launch = "int main() { float *p; cudaMalloc(&p, 1 << 20); trim<<<1, 1>>>(p); cudaFree(p); }"
    return {"main.cu": ["__global__ void trim(float *p) {", *each, "}", launch]}


# Each with a tenth of the size at which its growth is measured.
SHAPES: list[tuple[Callable[[int], Files], int]] = [
    (launches_in_a_switch, 1_000),
    (kernels_sharing_externs, 500),
    (kernels_along_a_chain, 1_000),
    (overloads, 200),
    (kernel_sections, 1_000),
    (namespaces, 1_000),
    (branches_on_data, 300),
]
