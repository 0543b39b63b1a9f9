// Prints microseconds per launch of an empty kernel, or with "graph" per replay of a graph of ten.
#include <chrono>
#include <cstring>

#include "tests/gpu/check.cuh"

__global__ void empty() {}

template <typename Launch> static double microseconds_each(int count, Launch launch) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++)
        launch();
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / count;
}

template <typename Launch> static void measure(int count, Launch launch) {
    microseconds_each(count / 10, launch); // to warm up
    std::printf("%.3f\n", microseconds_each(count, launch));
}

int main(int argc, char **argv) {
    require_gpu();
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    if (argc < 2 || std::strcmp(argv[1], "graph") != 0) {
        measure(200000, [&] { empty<<<1, 32, 0, stream>>>(); });
        return 0;
    }
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 10; i++)
        empty<<<1, 32, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    measure(20000, [&] { CHECK(cudaGraphLaunch(exec, stream)); });
}
