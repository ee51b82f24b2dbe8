"""Reading the result of `dag.test()`."""


def states(run):
    return {ti.task_id: ti.state for ti in run.get_task_instances()}


def output(run, task_id, **options):
    return run.get_task_instances()[0].xcom_pull(task_id, **options)
