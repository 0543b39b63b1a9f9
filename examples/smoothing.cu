// Smooths a signal, first launch by launch and then by replaying a CUDA graph.
// It knows nothing of gtrace:  gtrace record build/examples/smoothing
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>
#include <vector>

constexpr int samples = 1 << 22;
constexpr int threads = 256;
constexpr int blocks = samples / threads;

static void check(cudaError_t result) {
    if (result != cudaSuccess) {
        std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(result));
        std::exit(1);
    }
}

template <int Radius> __global__ void smooth(const float *in, float *out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int offset = -Radius; offset <= Radius; offset++)
        sum += in[(i + offset) % samples];
    out[i] = sum / (2 * Radius + 1);
}

__global__ void clamp(float *values, float limit) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = fminf(values[i], limit);
}

static void step(float *signal, float *scratch, cudaStream_t stream) {
    smooth<16><<<blocks, threads, 0, stream>>>(signal, scratch);
    smooth<2><<<blocks, threads, 0, stream>>>(scratch, signal);
    clamp<<<blocks, threads, 0, stream>>>(signal, 100);
}

int main() {
    constexpr size_t bytes = samples * sizeof(float);
    std::vector<float> input(samples);
    for (int i = 0; i < samples; i++)
        input[i] = static_cast<float>(i % 200);

    cudaStream_t stream;
    float *signal;
    float *scratch;
    float *result;
    check(cudaStreamCreate(&stream));
    check(cudaMalloc(&signal, bytes));
    check(cudaMallocHost(&result, bytes));
    check(cudaMemcpyAsync(signal, input.data(), bytes, cudaMemcpyDefault, stream));

    nvtxRangePushA("eager");
    for (int i = 0; i < 20; i++) {
        check(cudaMallocAsync(&scratch, bytes, stream));
        step(signal, scratch, stream);
        check(cudaFreeAsync(scratch, stream));
    }
    check(cudaStreamSynchronize(stream));
    nvtxRangePop();

    nvtxRangePushA("graph");
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check(cudaMalloc(&scratch, bytes));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    step(signal, scratch, stream);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&replay, graph));
    for (int i = 0; i < 80; i++)
        check(cudaGraphLaunch(replay, stream));
    check(cudaMemcpyAsync(result, signal, bytes, cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    nvtxRangePop();

    std::printf("first sample: %.2f\n", result[0]);
    check(cudaFreeHost(result));
    check(cudaFree(scratch));
    check(cudaFree(signal));
}
