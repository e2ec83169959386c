"""Runs SQL in a real Spark, on the tables of a warehouse that anylake shares."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession, types

from lake import Row

# The tables are tiny, so all the time goes on starting tasks and compiling code.
COMMON = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -Xms1g -Duser.timezone=UTC"
    " -Djol.skipHotspotSAAttach=true -Djol.skipDynamicAttach=true",
    "spark.log.level": "ERROR",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.default.parallelism": "1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.codegen.cache.maxEntries": "5000",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
}

FORMATS = {
    "iceberg": {"spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"},
    "delta": {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.merge.materializeSource": "none",
    },
    "hudi": {
        "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
        "hoodie.metadata.enable": "false",
        "hoodie.embed.timeline.server": "false",
        "hoodie.write.markers.type": "DIRECT",
    },
}


def s3a(minio: Mapping[str, str]) -> dict[str, str]:
    """The settings that lead `s3a:` to MinIO, with its keys and no other source of credentials."""
    settings = {
        "endpoint": minio["AWS_ENDPOINT_URL"],
        "endpoint.region": minio["AWS_REGION"],
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": minio["AWS_ACCESS_KEY_ID"],
        "secret.key": minio["AWS_SECRET_ACCESS_KEY"],
    }
    return {f"spark.hadoop.fs.s3a.{key}": value for key, value in settings.items()}


class Jvm:
    """One JVM for all tests. Each format wants Spark's parser and catalog for itself, so gets a context of its own."""

    def __init__(self, scratch: Path) -> None:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        paths = {
            "spark.driver.extraClassPath": f"{os.environ['ANYLAKE_JARS']}/*",
            "spark.sql.warehouse.dir": str(scratch),
        }
        # The settings of the first context stay the defaults of all later ones, so it has no format's.
        self.settings: Mapping[str, str] = {}
        self.root = SparkSession.builder.config(map={**COMMON, **paths}).getOrCreate()

    def session(self, form: str, more: Mapping[str, str] | None = None) -> SparkSession:
        """A session with no settings or views of an earlier test. `more` are settings for its context."""
        settings = {**FORMATS[form], **(more or {})}
        if self.settings != settings:
            self.stop()
            self.settings, self.root = settings, SparkSession.builder.config(map={**settings}).getOrCreate()
        return self.root.newSession()

    def stop(self) -> None:
        self.root.stop()


class Spark:
    """A session in which the tables of the warehouse's namespace `default` go by their names."""

    def __init__(self, session: SparkSession, form: str, warehouse: Path | str) -> None:
        self.session, self.format, self.warehouse = session, form, warehouse
        if form == "iceberg":
            self.add_catalog("lake", {"type": "hadoop", "warehouse": str(warehouse)})
            self.run("CREATE NAMESPACE IF NOT EXISTS lake.default")
            self.run("USE lake.default")
        else:
            self.refresh()

    def add_catalog(self, name: str, options: Mapping[str, str]) -> None:
        """Adds an Iceberg catalog."""
        self.session.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"cache-enabled": "false", **options}.items():
            self.session.conf.set(f"spark.sql.catalog.{name}.{key}", value)

    def refresh(self) -> None:
        """Finds the tables anew, since Spark's own catalog remembers their columns and files."""
        if self.format == "iceberg":
            return
        for _, name, _ in self.run("SHOW TABLES"):
            self.run(f"DROP TABLE {name}")
        java: Any = self.session
        folders = java._jvm.org.apache.hadoop.fs.Path(self.location("*"))
        for folder in folders.getFileSystem(java._jsc.hadoopConfiguration()).globStatus(folders):
            name = folder.getPath().getName()
            self.run(f"CREATE TABLE {name} USING {self.format} LOCATION '{self.location(name)}'")

    def location(self, table: str) -> str:
        return f"{self.warehouse}/default/{table}"

    def run(self, sql: str) -> list[Row]:
        if self.format != "iceberg" and (created := re.match(r"CREATE TABLE (\w+) \(", sql)):
            # With a location, the files outlive the DROP TABLE of `refresh`.
            sql += f" LOCATION '{self.location(created[1])}'"
        return rows(self.session.sql(sql))

    def table(self, name: str, version: int | str | None = None, options: Mapping[str, str] | None = None) -> DataFrame:
        """Reads a table by its path, so nothing is remembered. Hudi's own columns are left out."""
        reader = self.session.read.format(self.format).options(**(options or {}))
        if version is not None:
            reader = reader.option("as.of.instant" if self.format == "hudi" else "versionAsOf", str(version))
        frame = reader.load(self.location(name))
        return frame.drop(*(column for column in frame.columns if column.startswith("_hoodie_")))


def rows(frame: DataFrame) -> list[Row]:
    """The values are those that `lake.rows` gives."""
    kinds = [field.dataType for field in frame.schema]
    return [tuple(map(plain, row, kinds)) for row in frame.collect()]


def plain(value: Any, kind: types.DataType) -> Any:
    match value, kind:
        case None, _:
            return None
        case _, types.StructType(fields=fields):
            return {field.name: plain(item, field.dataType) for field, item in zip(fields, value, strict=True)}
        case _, types.ArrayType(elementType=element):
            return [plain(item, element) for item in value]
        case _, types.MapType(keyType=keys, valueType=values):
            return {plain(key, keys): plain(item, values) for key, item in value.items()}
        case datetime(), types.TimestampType():
            return value.astimezone(UTC)
        case bytearray(), _:
            return bytes(value)
    return value
