__device__ inline unsigned long long device_ticks() {
#ifdef __CUDACC__
    return clock64();
#else
    return wall_clock64();
#endif
}

__device__ inline void wait_ticks(unsigned long long ticks) {
    const unsigned long long began = device_ticks();
    while (device_ticks() - began < ticks) {
    }
}

__global__ void spin(unsigned long long ticks) { wait_ticks(ticks); }

__global__ void empty() {}
