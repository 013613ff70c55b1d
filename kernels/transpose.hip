// Each thread carries one cell of a width x width matrix through shared memory.
__device__ inline void transpose_through(float* staging, const float* matrix, float* transposed, unsigned width) {
    const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
    const unsigned cell = row * width + column;
    staging[cell] = matrix[column * width + row];
    __syncthreads();
    transposed[cell] = staging[cell];
}

template <unsigned Width>
__global__ void transpose_static(const float* matrix, float* transposed) {
    __shared__ float staging[Width * Width];
    transpose_through(staging, matrix, transposed, Width);
}

__global__ void transpose_dynamic(const float* matrix, float* transposed, unsigned width) {
    extern __shared__ float launch_sized_staging[];
    transpose_through(launch_sized_staging, matrix, transposed, width);
}
