// Two graphs that are replayed, updated and uploaded. A kernel's arguments take 12 bytes.
#include <unistd.h>

#include "check.cuh"

__global__ void add(int *total, int amount) {
    *total += amount;
}

static cudaGraph_t capture(cudaStream_t stream, int *total, int kernels, int amount) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < kernels; i++)
        add<<<1, 1, 0, stream>>>(total, amount);
    CHECK(cudaMemsetAsync(total + 1, 0, sizeof *total, stream));
    usleep(250000); // so that the recorder's timer flushes during the capture
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void launch(cudaGraphExec_t exec, cudaStream_t stream, int times) {
    for (int i = 0; i < times; i++)
        CHECK(cudaGraphLaunch(exec, stream));
}

int main() {
    require_gpu();
    cudaStream_t stream;
    int *total;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&total, 2 * sizeof *total));
    CHECK(cudaMemset(total, 0, sizeof *total));

    // Three kernels: cold, 9 warm; an update; cold, 4 warm.
    cudaGraphExec_t exec;
    cudaGraph_t graph = capture(stream, total, 3, 1);
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphDestroy(graph));
    launch(exec, stream, 10);
    cudaGraphExecUpdateResultInfo outcome;
    CHECK(cudaGraphExecUpdate(exec, capture(stream, total, 3, 10), &outcome));
    launch(exec, stream, 5);
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(exec));

    // Two kernels in a child graph, uploaded ahead: cold, 4 warm. An update that fails is no
    // update.
    cudaGraphNode_t node;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, capture(stream, total, 2, 100)));
    CHECK(cudaGraphInstantiate(&exec, graph));
    CHECK(cudaGraphUpload(exec, stream));
    launch(exec, stream, 2);
    CHECK(cudaGraphExecUpdate(exec, capture(stream, total, 5, 1), &outcome) == cudaSuccess);
    launch(exec, stream, 2);

    int result = 0;
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDefault));
    std::printf("%d\n", result);
}
