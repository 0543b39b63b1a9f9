-- Kernel names, each with the first id of the same full name: two mangled names can share one.
SELECT id, name, short_name, mangled_name, min(id) OVER (PARTITION BY name)
FROM raw_kernel_names
ORDER BY id;
