-- The tables and columns of an nvprof file that the importer reads.
CREATE TABLE Version (version);
CREATE TABLE StringTable (_id_, value);
CREATE TABLE CUPTI_ACTIVITY_KIND_DEVICE (id, name, uuid, computeCapabilityMajor,
    computeCapabilityMinor, numMultiprocessors, numThreadsPerWarp, maxWarpsPerMultiprocessor,
    maxThreadsPerBlock, maxRegistersPerBlock, maxRegistersPerMultiprocessor, maxSharedMemoryPerBlock,
    maxSharedMemoryPerMultiprocessor);
CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (start, end, deviceId, streamId, correlationId,
    graphId, name, gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread,
    staticSharedMemory, dynamicSharedMemory);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY2 (start, end, deviceId, bytes, copyKind, srcKind, dstKind,
    srcDeviceId, dstDeviceId);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (start, end, deviceId, bytes);
CREATE TABLE CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER (start, end, counterKind, value, srcId, dstId);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, cbid, processId, threadId, correlationId,
    returnValue);
CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end, type, streamId);
CREATE TABLE CUPTI_ACTIVITY_KIND_OVERHEAD (start, end, overheadKind, objectKind, objectId);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMORY (start, end, deviceId, memoryKind, address, bytes);
CREATE TABLE CUPTI_ACTIVITY_KIND_MARKER (timestamp, id, flags, objectId, name, domain);
CREATE TABLE CUPTI_ACTIVITY_KIND_NAME (objectId, name, objectKind);
