__global__ void square(const float* values, float* squares, size_t count) {
    const size_t threads = size_t(gridDim.x) * blockDim.x;
    for (size_t at = size_t(blockIdx.x) * blockDim.x + threadIdx.x; at < count; at += threads) {
        const float value = values[at];
        squares[at] = value * value;
    }
}
