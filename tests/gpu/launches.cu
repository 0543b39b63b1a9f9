// Launches, copies and memsets in known numbers and sizes. It prints the occupancy that the CUDA
// runtime computes for the two `occupy` launches, for comparison with ours.
#include <nvtx3/nvToolsExt.h>
#include <thread>
#include <vector>

#include "check.cuh"

template <typename T> __global__ void fill(T *values, T value) {
    values[threadIdx.x] = value;
}

__global__ void occupy() {}

static void print_occupancy(int threads, int shared_bytes) {
    int blocks = 0;
    int threads_per_sm = 0;
    CHECK(cudaFuncSetAttribute(occupy, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, occupy, threads, shared_bytes));
    CHECK(cudaDeviceGetAttribute(&threads_per_sm, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
    occupy<<<100000, threads, shared_bytes>>>();
    std::printf("%.4f\n", 1.0 * blocks * threads / threads_per_sm);
}

int main() {
    require_gpu();
    constexpr size_t megabyte = 1000000;
    char *device;
    char *pinned;
    std::vector<char> pageable(megabyte);
    CHECK(cudaMalloc(&device, 4 * megabyte));
    CHECK(cudaMallocHost(&pinned, 2 * megabyte));

    nvtxRangePushA("launches");
    for (int i = 0; i < 1000; i++)
        fill<<<dim3(4, 3, 2), 64>>>(reinterpret_cast<float *>(device), 1.0F);
    nvtxRangePop();
    std::vector<std::thread> threads(8);
    for (auto &thread : threads)
        thread = std::thread([device] {
            for (int i = 0; i < 5000; i++)
                fill<<<1, 32>>>(reinterpret_cast<int *>(device), i);
        });
    for (auto &thread : threads)
        thread.join();
    print_occupancy(128, 16384);
    print_occupancy(384, 60000);

    for (int i = 0; i < 3; i++)
        CHECK(cudaMemcpy(device, pageable.data(), megabyte, cudaMemcpyDefault));
    CHECK(cudaMemcpy(device, pinned, 2 * megabyte, cudaMemcpyDefault));
    CHECK(cudaMemcpy(pinned, device, 4096, cudaMemcpyDefault));
    CHECK(cudaMemcpy(device + megabyte, device, megabyte, cudaMemcpyDefault));
    CHECK(cudaMemset(device, 0, 12345));
    CHECK(cudaDeviceSynchronize());

    for (int i = 0, current = 0; i < 100; i++)
        CHECK(cudaGetDevice(&current));
    CHECK(cudaFree(device + 1) == cudaSuccess); // the one call that fails
}
