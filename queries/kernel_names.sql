-- Kernel names, each with the first id of the same full name: two mangled names can share one. The
-- last column says whether the short name is ambiguous, as those of overloads are.
SELECT id, name, short_name, mangled_name, min(id) OVER (PARTITION BY name),
       min(name) OVER same_short != max(name) OVER same_short
FROM raw_kernel_names
WINDOW same_short AS (PARTITION BY short_name)
ORDER BY id;
