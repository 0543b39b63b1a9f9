-- Where GPU work ran, by stream id: the process, the physical GPU, CUDA's stream number, and the SMs.
SELECT s.id, g.process_id, g.device, s.stream, g.sm_count, NULL
FROM raw_streams s
LEFT JOIN raw_gpus g ON g.id = s.gpu_id
ORDER BY s.id;
