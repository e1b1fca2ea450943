"""A Dask cluster and a Spark session of two workers each, on loopback."""

import contextlib
import os
import sys
from unittest import mock

from support import require


@contextlib.contextmanager
def dask_client(folder):
    from distributed import Client, LocalCluster, Nanny

    # With no dashboard each process still serves a few routes, by default on every interface.
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}

    class LoopbackNanny(Nanny):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options | no_dashboard)

    options = {"worker_class": LoopbackNanny, "scheduler_kwargs": no_dashboard, "local_directory": str(folder)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextlib.contextmanager
def spark_session(folder):
    require("java")
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with mock.patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable):
        session = SparkSession.builder.config(map=settings).getOrCreate()
    gateway = SparkContext._gateway
    try:
        yield session
    finally:
        session.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()  # The JVM ends when its input does.
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None
