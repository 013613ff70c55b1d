// Cubes values[first, first + count). The repeats exist only to make the kernel slow enough to hide a copy behind.
template <int Repeats>
__global__ void cube(const double* values, double* cubes, size_t first, size_t count) {
    const size_t threads = size_t(gridDim.x) * blockDim.x;
    const size_t last = first + count;
    for (size_t at = first + size_t(blockIdx.x) * blockDim.x + threadIdx.x; at < last; at += threads) {
        for (int left = Repeats; left > 0; --left) {
            const double value = values[at];
            cubes[at] = value * value * value;
            asm volatile("" ::: "memory");  // or the compiler may fold the repeats into one
        }
    }
}
