// Each kind of allocation, a pool that grows, and a device reset.
#include <cstdint>

#include "check.cuh"

constexpr size_t mebibyte = 1 << 20;

static void use_pool(cudaStream_t stream) {
    cudaMemPool_t pool;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    void *a;
    void *b;

    // By default the pool gives its memory back at each synchronization: two misses.
    for (int i = 0; i < 2; i++) {
        CHECK(cudaMallocAsync(&a, 64 * mebibyte, stream));
        CHECK(cudaFreeAsync(a, stream));
        CHECK(cudaStreamSynchronize(stream));
    }

    // Now it keeps it: one miss, then nine hits.
    uint64_t keep_all = UINT64_MAX;
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    for (int i = 0; i < 10; i++) {
        CHECK(cudaMallocAsync(&a, 64 * mebibyte, stream));
        CHECK(cudaFreeAsync(a, stream));
        CHECK(cudaStreamSynchronize(stream));
    }

    // A hit, and a miss because the pool is full.
    CHECK(cudaMallocAsync(&a, 64 * mebibyte, stream));
    CHECK(cudaMallocAsync(&b, 128 * mebibyte, stream));
    CHECK(cudaFreeAsync(a, stream));
    CHECK(cudaFreeAsync(b, stream));
    CHECK(cudaStreamSynchronize(stream));

    // A miss after a trim, although the pool ends up smaller than at the last allocation.
    CHECK(cudaMemPoolTrimTo(pool, 0));
    CHECK(cudaMallocAsync(&a, 64 * mebibyte, stream));
    CHECK(cudaFreeAsync(a, stream));
    CHECK(cudaStreamSynchronize(stream));
}

int main() {
    require_gpu();
    void *a;
    void *b;
    CHECK(cudaMallocHost(&a, 3 * mebibyte));
    CHECK(cudaFreeHost(a));
    CHECK(cudaMallocManaged(&a, 5 * mebibyte));
    CHECK(cudaFree(a));
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    use_pool(stream);

    // The peak is 30 MiB: the reset takes the 20 MiB block away before the last one comes.
    CHECK(cudaMalloc(&a, 10 * mebibyte));
    CHECK(cudaMalloc(&b, 20 * mebibyte));
    CHECK(cudaFree(a));
    CHECK(cudaDeviceReset());
    CHECK(cudaMalloc(&a, 25 * mebibyte));
    CHECK(cudaFree(a));
}
