/* The buffers that CUPTI fills with records: a bounded pool, always handed out zeroed. */
#pragma once

#include <cupti_activity.h>

void CUPTIAPI buffer_requested(uint8_t **buffer, size_t *size, size_t *most_records);

/* Sends the records on before it returns, so that a kill cannot lose what CUPTI handed over. */
void CUPTIAPI buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t valid_size);
