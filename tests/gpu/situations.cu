// The situations that a recorder must survive, one for each argument. See recorder.checks.
#include <csignal>
#include <cstring>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.cuh"

// Looked up, so that the program also starts where there is no driver to link.
#define DRIVER(name)                                                                               \
    reinterpret_cast<decltype(&name)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

constexpr size_t mebibyte = 1 << 20;

__global__ void tick() {}

__global__ void touch(char *bytes) {
    bytes[(blockIdx.x * blockDim.x + threadIdx.x) * 64]++;
}

__global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

static void ticks(int count) {
    for (int i = 0; i < count; i++)
        tick<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
}

// 4 MiB go to the GPU and come back.
static void migrate() {
    char *bytes;
    CHECK(cudaMallocManaged(&bytes, 4 * mebibyte));
    std::memset(bytes, 1, 4 * mebibyte);
    touch<<<256, 256>>>(bytes);
    CHECK(cudaDeviceSynchronize());
    std::memset(bytes, 0, 4 * mebibyte);
    CHECK(cudaFree(bytes));
}

// 4 MiB, mapped twice and released while it is mapped.
static void map_memory() {
    ticks(1);
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CHECK(DRIVER(cuMemCreate)(&handle, 4 * mebibyte, &properties, 0));
    CHECK(DRIVER(cuMemAddressReserve)(&address, 8 * mebibyte, 0, 0, 0));
    CHECK(DRIVER(cuMemMap)(address, 4 * mebibyte, 0, handle, 0));
    CHECK(DRIVER(cuMemMap)(address + 4 * mebibyte, 4 * mebibyte, 0, handle, 0));
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(DRIVER(cuMemSetAccess)(address, 8 * mebibyte, &access, 1));
    CHECK(DRIVER(cuMemRelease)(handle));
    CHECK(DRIVER(cuMemUnmap)(address, 8 * mebibyte));
    CHECK(DRIVER(cuMemAddressFree)(address, 8 * mebibyte));
}

// 20 launches between the profiler calls, and 40 in the range "hot".
static void triggers() {
    ticks(10);
    usleep(1000);
    CHECK(cudaProfilerStart());
    ticks(20);
    usleep(1000);
    CHECK(cudaProfilerStop());
    usleep(1000);
    nvtxRangePushA("hot");
    ticks(40);
    usleep(1000);
    nvtxRangePop();
    usleep(1000);
    ticks(80);
}

// A block and a graph, and then 10 replays for each line of input.
static void serve() {
    void *block;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaMalloc(&block, 8 * mebibyte));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    tick<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph));
    do {
        for (int i = 0; i < 10; i++)
            CHECK(cudaGraphLaunch(exec, stream));
        CHECK(cudaStreamSynchronize(stream));
        std::puts("served");
        std::fflush(stdout);
    } while (std::getchar() != EOF);
}

static void die_by(int number, bool while_busy) {
    ticks(100);
    if (while_busy)
        spin<<<1, 1>>>(10000000000LL);
    usleep(while_busy ? 1000000 : 300000);
    std::raise(number);
}

static void exit_in_flight() {
    ticks(100);
    spin<<<1, 1>>>(1000000000);
    tick<<<1, 1>>>();
}

// The child must leave through exit() without touching the CUPTI that it inherited.
static void fork_child() {
    ticks(100);
    if (fork() == 0) {
        nvtxMarkA("child");
        std::exit(0);
    }
    int status = 0;
    wait(&status);
    CHECK(status);
    ticks(100);
}

int main(int argc, char **argv) {
    require_gpu();
    const struct {
        const char *name;
        void (*run)();
    } situations[] = {
        {"migrate", migrate},
        {"map", map_memory},
        {"triggers", triggers},
        {"serve", serve},
        {"killed", [] { die_by(SIGKILL, false); }},
        {"killed-busy", [] { die_by(SIGKILL, true); }},
        {"in-flight", exit_in_flight},
        {"fork", fork_child},
        {"ticks", [] { ticks(100); }},
    };
    for (const auto &situation : situations)
        if (argc > 1 && std::strcmp(argv[1], situation.name) == 0)
            situation.run();
}
