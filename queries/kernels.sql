-- Every kernel. gather() is an aggregate that hands each row to C, which is faster than stepping.
-- For every timed event it takes: start, duration, place, correlation, what, detail, bytes.
SELECT gather(start_ns, duration_ns, stream_id, correlation_id, shape_id, graph_id)
FROM raw_kernels WHERE rowid BETWEEN ?1 AND ?2;
