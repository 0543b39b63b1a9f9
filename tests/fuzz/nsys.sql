-- The tables and columns of an Nsight Systems export that the importer reads.
CREATE TABLE StringIds (id, value);
CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
CREATE TABLE PROCESSES (globalPid, name);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (pid, gpuId, cudaId);
CREATE TABLE TARGET_INFO_GPU (id, cuDevice, name, uuid, totalMemory, computeMajor, computeMinor,
    smCount, threadsPerWarp, maxWarpsPerSm, maxThreadsPerBlock, maxRegistersPerBlock,
    maxRegistersPerSm, maxShmemPerBlock, maxShmemPerSm);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, streamId, correlationId,
    graphNodeId, mangledName, demangledName, gridX, gridY, gridZ, blockX, blockY, blockZ,
    registersPerThread, staticSharedMemory, dynamicSharedMemory, sharedMemoryRequestedPercentage);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, globalPid, deviceId, correlationId, bytes,
    copyKind, srcKind, dstKind, srcDeviceId, dstDeviceId);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (start, end, globalPid, deviceId, bytes, graphId);
CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, globalPid, correlationId, graphExecId);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, returnValue);
CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end, globalPid, syncType, streamId);
CREATE TABLE CUPTI_ACTIVITY_KIND_OVERHEAD (start, end, globalTid, overheadType);
CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, deviceId, correlationId, address, bytes,
    memKind, memoryOperationType, contextId, localMemoryPoolAddress, localMemoryPoolSize,
    localMemoryPoolUtilizedSize);
CREATE TABLE CUDA_GPU_MEMORY_POOL_EVENTS (start, globalPid, address, operationType,
    localMemoryPoolSize, localMemoryPoolUtilizedSize);
CREATE TABLE NVTX_EVENTS (start, end, globalTid, domainId, text, textId, eventType);
CREATE TABLE PROFILER_OVERHEAD (start, end, globalTid);
