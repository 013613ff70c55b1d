// The factor is a double, so the product is rounded to float once, at the end.
__global__ void scale(const float* values, float* scaled, double factor, unsigned count) {
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count) return;
    scaled[at] = float(factor * values[at]);
}
