/* A real NVTX program that uses each kind of annotation. It needs no stand-in and no GPU. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *end_range(void *id) {
    nvtxNameOsThreadW(gettid(), L"wörker");
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

int main(void) {
    nvtxNameOsThreadA(gettid(), "main");
    nvtxDomainHandle_t domain = nvtxDomainCreateW(L"library");
    nvtxEventAttributes_t registered = {
        NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, "registered")};
    int outer = nvtxRangePushA("outer");
    int inner = nvtxRangePushW(L"wide \u00e9\U0001f680");
    nvtxDomainRangePushEx(domain, &registered);
    usleep(20000);
    nvtxRangePop(); /* each domain has a stack of its own */
    nvtxDomainRangePop(domain);
    nvtxRangePop();
    printf("%d %d %d\n", outer, inner, nvtxRangePop());

    nvtxMarkA("=mark,\"\033[31m\xff");
    nvtxDomainMarkEx(domain, &registered);
    nvtxRangeId_t id = nvtxRangeStartA("across threads");
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &id);
    pthread_join(thread, NULL);
    nvtxRangePushA("never ended");
    return 0;
}
