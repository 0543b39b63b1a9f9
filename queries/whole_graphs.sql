-- Every graph launch that was traced as a whole, in the form of kernels.sql.
SELECT gather(start_ns, duration_ns, stream_id, correlation_id, 0, graph_id)
FROM raw_whole_graphs WHERE rowid BETWEEN ?1 AND ?2;
