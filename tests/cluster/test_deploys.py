from tests.guarantees.test_deploys import HEADER, STEPS, finish_cleanly, ledger, tasks
from tests.support.project import wait_until


def test_a_try_waits_for_a_workers_copy_of_the_folder(cluster, project):
    files = {"d.py": HEADER + STEPS, "steps.py": "NAMES = ['last']", "script.sh": "true"}
    for name, source in files.items():
        project.write(name, source)
    lagging = project.folder / "lagging"
    lagging.mkdir()
    (project.folder / "go").touch()
    project.run("dags", "trigger", "d")
    project.start("standalone")
    cluster.worker(TIDEWHEEL_DAGS_FOLDER=str(lagging))
    wait_until(lambda: tasks(project)["first"].reason == "not_loaded")
    for name, source in files.items():
        (lagging / name).write_text(source)
    finish_cleanly(project)
    assert ledger(project) == ["each", "each", "last"]
