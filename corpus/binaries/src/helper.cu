// A relocatable module. With -DCALLER it has a kernel that needs the module built without.
#ifdef CALLER
extern __device__ int twice(int value);
extern "C" __global__ void doubles(int *value) { *value = twice(*value); }
int main() { doubles<<<1, 1>>>(nullptr); }
#else
__device__ int twice(int value) { return 2 * value; }
#endif
