"""Count the lines with ERROR on Spark, in all with an RDD and for each file with a DataFrame.

    spark-submit examples/spark_errors.py logs/
"""

import sys

from pyspark.sql import SparkSession

import fastsplit as fs
from fastsplit.integrations.spark import to_dataframe, to_rdd

spark = SparkSession.builder.getOrCreate()
logs = fs.TextInputFormat(sys.argv[1])

print(to_rdd(spark.sparkContext, logs).filter(lambda line: "ERROR" in line).count())

lines = to_dataframe(spark, logs, path=True)
for path, count in lines.filter(lines.value.contains("ERROR")).groupBy("path").count().collect():
    print(path, count)
