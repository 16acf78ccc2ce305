"""Runs under Spark's own Python, and answers the pickled requests of `spark_harness.Spark` until its input ends."""

import os
import pickle
import re
import sys
import tempfile
import uuid
from pathlib import Path

from pyspark.sql import SparkSession


def start(jar, folder):
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": folder,
        "spark.driver.extraClassPath": jar,
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.defaultCatalog": "lake",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": Path(folder, "warehouse").as_uri(),
        "spark.sql.catalog.lake.cache-enabled": "false",
        # The tools do not model the scan with which a DELETE, an UPDATE or a MERGE narrows its own while it runs.
        "spark.sql.optimizer.runtime.rowLevelOperationGroupFilter.enabled": "false",
        # With the default buffers, each seek counts as more input than a scale model's chunk has.
        "spark.buffer.size": "256",
        "spark.hadoop.io.file.buffer.size": "256",
        # Past this many, Spark forgets stages that it skipped, even those of the query that has just run.
        "spark.ui.retainedStages": "100000",
        # The rest only saves time: on tables this small, compiling costs more than it gains.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "4",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def rows(session, statement):
    return [row.asDict(recursive=True) for row in session.sql(statement).collect()]


def planned(session, query):
    state = session._jsparkSession.sessionState()
    without_running = session._jvm.org.apache.spark.sql.execution.CommandExecutionMode.SKIP()
    plan = state.executePlan(state.sqlParser().parsePlan(query), without_running).optimizedPlan()
    if plan.nodeName().endswith("TableAsSelect"):  # Its query is optimised only when it runs.
        plan = state.executePlan(plan.query(), without_running).optimizedPlan()
    leaves = [leaf for part in [plan, *each(plan.subqueriesAll())] for leaf in each(part.collectLeaves())]
    scans = [leaf.scan() for leaf in leaves if leaf.nodeName() == "DataSourceV2ScanRelation"]
    scans = [scan for scan in scans if "LocalScan" not in scan.getClass().getName()]  # Answered from metadata.
    # One call for all of a scan's tasks, since each call into Java takes a millisecond.
    return {path for scan in scans for path in re.findall(r"\bfile=([^,]+),", scan.tasks().toString())}


def input_bytes(session, query):
    context, group = session.sparkContext, str(uuid.uuid4())
    context.setJobGroup(group, query)
    session.sql(query).write.format("noop").mode("overwrite").save()
    context._jsc.sc().listenerBus().waitUntilEmpty()
    tracker, store = context.statusTracker(), context._jsc.sc().statusStore()
    stages = {stage for job in tracker.getJobIdsForGroup(group) for stage in tracker.getJobInfo(job).stageIds}
    return sum(store.lastStageAttempt(stage).inputBytes() for stage in stages)


def streamed(session, table):
    with tempfile.TemporaryDirectory() as checkpoint:
        writer = session.readStream.table(table).writeStream.format("noop").option("checkpointLocation", checkpoint)
        query = writer.trigger(once=True).start()
        query.awaitTermination()
        return sum(progress["numInputRows"] for progress in query.recentProgress)


def each(sequence):
    return [sequence.apply(index) for index in range(sequence.size())]


def main():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Java inherits the standard output.
    session = start(*sys.argv[1:])
    actions = {each.__name__: each for each in (rows, planned, input_bytes, streamed)}
    while sys.stdin.buffer.peek(1):
        action, text = pickle.load(sys.stdin.buffer)
        try:
            answer = actions[action](session, text), None
        except Exception as error:
            answer = None, re.sub(r"\n\tat .*", "", str(error))[:3000]
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
