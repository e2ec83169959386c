-- One table of each format, named after it, with every kind of metadata file that anylake parses itself.
CREATE TEMPORARY VIEW source AS
SELECT id, 'é' || id AS name, DATE '2024-02-29' AS day, 1.5 AS price, CAST(id AS DOUBLE) AS ratio,
       TIMESTAMP '2024-02-29 12:00:00' AS seen, named_struct('tags', array('a'), 'sizes', map('b', id)) AS extra
FROM range(4);

CREATE TABLE iceberg USING iceberg PARTITIONED BY (day, bucket(1, id))
TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read') AS SELECT * FROM source;
DELETE FROM iceberg WHERE id = 1;

CREATE TABLE delta USING delta PARTITIONED BY (day)
TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name',
               'delta.enableRowTracking' = 'true') AS SELECT * FROM source;
DELETE FROM delta WHERE id = 1;

CREATE TABLE hudi USING hudi PARTITIONED BY (day)
TBLPROPERTIES ('type' = 'mor', 'primaryKey' = 'id', 'preCombineField' = 'seen') AS SELECT * FROM source;
ALTER TABLE hudi RENAME COLUMN ratio TO share;
MERGE INTO hudi USING (VALUES (1), (2)) AS s(id) ON hudi.id = s.id
WHEN MATCHED AND s.id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET name = 'new';
