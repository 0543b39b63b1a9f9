-- Every NVTX range, in the form of kernels.sql. The detail is its domain.
SELECT gather(start_ns, duration_ns, thread_id, NULL, name_id, domain_id)
FROM raw_ranges WHERE rowid BETWEEN ?1 AND ?2;
