-- The line above the default screen: the command, the number of processes, and the GPUs in use.
WITH used AS (
    SELECT DISTINCT g.device FROM raw_streams s JOIN raw_gpus g ON g.id = s.gpu_id
), models AS (
    SELECT CASE count(*) WHEN 1 THEN '' ELSE count(*) || ' x ' END || coalesce(name, 'GPU') AS model
    FROM devices JOIN used USING (device)
    GROUP BY name
)
SELECT coalesce((SELECT value FROM meta WHERE key = 'command'),
                (SELECT command FROM processes WHERE command IS NOT NULL)),
       (SELECT nullif(nullif(count(*), 1), 0) || ' processes' FROM processes),
       (SELECT group_concat(model, ', ') FROM models);
