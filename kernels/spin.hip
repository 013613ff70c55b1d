__device__ inline unsigned long long device_ticks() {
#ifdef __CUDACC__
    return clock64();
#else
    return wall_clock64();
#endif
}

__device__ inline void wait_until(unsigned long long began, unsigned long long ticks) {
    while (device_ticks() - began < ticks) {
    }
}

__global__ void spin(unsigned long long ticks) { wait_until(device_ticks(), ticks); }

__global__ void empty() {}

// Adds one to each value, and takes at least the given time.
__global__ void increment(unsigned* values, size_t count, unsigned long long ticks) {
    const unsigned long long began = device_ticks();
    const size_t threads = size_t(gridDim.x) * blockDim.x;
    for (size_t at = size_t(blockIdx.x) * blockDim.x + threadIdx.x; at < count; at += threads) values[at] += 1;
    wait_until(began, ticks);
}
