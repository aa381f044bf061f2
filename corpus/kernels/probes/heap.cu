// Each kernel's name ends with the findings that it must get.
#include <cstdlib>
#define KERNEL extern "C" __global__ void
#define APART __device__ __noinline__

struct Series { int *values; int length; };
struct __align__(16) Pair { int *first, *second; };
struct Node { Node *next; int value; };
struct Arguments { int count; Series *out; };
__device__ int *kept;

APART int *allocate(int n) { return new int[n]; }
APART Series make(int n) { return Series{allocate(n), n}; }
APART void put(Series *to, int *values) { to->values = values; }
APART void forward(Series *to, int n) { put(to, allocate(n)); }
APART void copy(Series *to, const Series *from) { *to = *from; }
APART void fill(int *values, int n) { for (int i = 0; i < n; i++) values[i] = i; }
APART bool usable(const int *values) { return values != nullptr; }
APART void release(Series *series) { delete[] series->values; }

KERNEL direct_escapes(int **out) { out[threadIdx.x] = (int *)malloc(64); }
KERNEL offset_escapes(char **out, int n) { *out = (char *)malloc(256) + n; }
KERNEL aligned_escapes(size_t *out) { *out = ((size_t)malloc(256) + 63) & ~(size_t)63; }
KERNEL variable_escapes() { kept = allocate(8); }
KERNEL callees_escapes(Series *out, int n) { forward(out, n); }
KERNEL returned_struct_escapes(Series *out, int n) { *out = make(n); }
KERNEL local_struct_escapes(Series *out, int n) { Series mine; forward(&mine, n); copy(out, &mine); }
KERNEL struct_argument_escapes(Arguments arguments) { forward(arguments.out, arguments.count); }
KERNEL vector_escapes(Pair *out) { *out = Pair{nullptr, allocate(4)}; }
KERNEL atomic_escapes(unsigned long long *head) { atomicExch(head, (unsigned long long)malloc(16)); }

KERNEL other_block_freed_escapes(Series *out, int n)
{
    int *first = allocate(n), *second = allocate(n);
    out->values = first;
    delete[] second;
}

KERNEL freed_on_failure_escapes(Pair *out, int n)
{
    int *first = allocate(n), *second = allocate(n);
    if (!second) { delete[] first; return; }
    *out = Pair{first, second};
}

KERNEL used_and_freed(int *out, int n)
{
    Series mine;
    forward(&mine, n);
    if (!usable(mine.values)) return;
    fill(mine.values, n);
    *out = mine.values[n / 2];
    release(&mine);
}

KERNEL stored_then_freed(Series *scratch, int n) { forward(scratch, n); release(scratch); }
KERNEL other_field(int *out, int n) { Series mine = make(n); *out = mine.length; release(&mine); }
KERNEL host_memory(Series *out, int *values) { put(out, values); free(malloc(8)); }
KERNEL difference(long long *out, int n) { int *a = allocate(n), *b = allocate(n); *out = (char *)b - (char *)a; }

KERNEL list_in_heap(int *out, size_t n)
{
    Node **table = (Node **)malloc((n + 1) * sizeof(Node *));
    if (!table) return;
    table[n] = new Node{nullptr, 3};
    if (table[n]) *out = table[n]->value;
}

KERNEL shared_by_block(int *out)
{
    __shared__ int *block;
    if (threadIdx.x == 0) block = (int *)malloc(blockDim.x * sizeof(int));
    __syncthreads();
    if (block == nullptr) return;
    block[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = block[0];
}

KERNEL direct_unchecked(int *out, int n) { int *mine = (int *)malloc(n); mine[n / 8] = 1; *out = mine[*out]; free(mine); }
KERNEL in_callee_unchecked(int n) { int *mine = allocate(n); fill(mine, n); delete[] mine; }
