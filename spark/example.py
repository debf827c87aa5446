"""Usage: example.py TABLE

The job that spark/cluster runs: totals by region, which the workers' mounts filter and add up.
"""

import sys

from pyspark.sql import SparkSession, functions

SCHEMA = "id long, age int, region string, amount decimal(12,2)"


def main() -> None:
    spark = SparkSession.builder.appName("cridfs example").getOrCreate()
    sales = spark.read.format("cridfs").schema(SCHEMA).option("partitions", 8).load(sys.argv[1])
    totals = sales.where("age < 40").groupBy("region").agg(functions.sum("amount").alias("total"))
    totals.explain()
    totals.orderBy("region").show()
    spark.stop()


if __name__ == "__main__":
    main()
