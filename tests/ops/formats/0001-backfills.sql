BEGIN TRANSACTION;
CREATE TABLE account (
	username TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	role TEXT NOT NULL, 
	email TEXT, 
	full_name TEXT, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (username)
);
CREATE TABLE asset_event (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	uri TEXT NOT NULL, 
	timestamp BIGINT NOT NULL, 
	extra TEXT NOT NULL, 
	aliases TEXT NOT NULL, 
	source_dag_id TEXT, 
	source_run_id TEXT, 
	source_task_id TEXT, 
	source_map_index BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE attempt (
	id INTEGER NOT NULL, 
	run BIGINT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index BIGINT NOT NULL, 
	try_number BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	start_date BIGINT NOT NULL, 
	end_date BIGINT, 
	pool TEXT NOT NULL, 
	worker TEXT, 
	error TEXT, 
	rendered TEXT, 
	links TEXT, 
	place TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "attempt" VALUES(1,1,'extract',-1,1,'success',1798899996708784,1798899997670514,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(2,1,'publish',-1,1,'success',1798899997670658,1798899997713008,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(3,2,'extract',-1,1,'failed',1798899997717367,1798899997792214,'default_pool',NULL,'ValueError: no sales that day',NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(4,3,'extract',-1,1,'success',1798899997807789,1798899997841131,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(5,3,'publish',-1,1,'success',1798899997841240,1798899997875662,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(6,4,'extract',-1,1,'success',1798899997885604,1798899997922991,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(7,4,'publish',-1,1,'success',1798899997923098,1798899997954037,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(8,5,'extract',-1,1,'success',1798899997966740,1798899998125416,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(9,5,'publish',-1,1,'success',1798899998125522,1798899998175429,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(10,3,'extract',-1,2,'success',1798899999720906,1798900000360426,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(11,4,'extract',-1,2,'success',1798900000367695,1798900001464407,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(12,6,'extract',-1,1,'success',1798900002915323,1798900003895648,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(13,6,'publish',-1,1,'success',1798900003895794,1798900003924258,'default_pool',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "attempt" VALUES(14,7,'extract',-1,1,'success',1798900003928122,1798900004967146,'default_pool',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	timestamp BIGINT NOT NULL, 
	actor TEXT NOT NULL, 
	event TEXT NOT NULL, 
	dag_id TEXT, 
	detail TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1798899996602041,'ada','backfill','daily','1: 2024-05-01T00:00:00+00:00 to 2024-05-05T00:00:00+00:00');
INSERT INTO "audit" VALUES(2,1798899999659331,'ada','backfill','daily','2: 2024-05-03T00:00:00+00:00 to 2024-05-05T00:00:00+00:00');
INSERT INTO "audit" VALUES(3,1798900001390639,'ada','backfill_paused','daily','2');
INSERT INTO "audit" VALUES(4,1798900002849771,'ada','backfill','daily','3: 2024-05-06T00:00:00+00:00 to 2024-05-08T00:00:00+00:00');
INSERT INTO "audit" VALUES(5,1798900004915996,'ada','backfill_paused','daily','3');
INSERT INTO "audit" VALUES(6,1798900005960467,'ada','backfill_running','daily','3');
CREATE TABLE backfill (
	id INTEGER NOT NULL, 
	dag_id TEXT NOT NULL, 
	request TEXT NOT NULL, 
	state TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	total BIGINT NOT NULL, 
	completed_at BIGINT, 
	PRIMARY KEY (id)
);
INSERT INTO "backfill" VALUES(1,'daily','{"dag_id":"daily","from_date":"2024-05-01T00:00:00Z","to_date":"2024-05-05T00:00:00Z","reprocess":"none","backwards":false,"mark_success":false,"only_tasks":null,"conf":null,"max_active_runs":null,"ignore_first_depends_on_past":true}','completed',1798899996581807,5,1798899998175509);
INSERT INTO "backfill" VALUES(2,'daily','{"dag_id":"daily","from_date":"2024-05-03T00:00:00Z","to_date":"2024-05-05T00:00:00Z","reprocess":"completed","backwards":false,"mark_success":false,"only_tasks":["extract"],"conf":null,"max_active_runs":null,"ignore_first_depends_on_past":true}','paused',1798899999637976,3,NULL);
INSERT INTO "backfill" VALUES(3,'daily','{"dag_id":"daily","from_date":"2024-05-06T00:00:00Z","to_date":"2024-05-08T00:00:00Z","reprocess":"none","backwards":false,"mark_success":false,"only_tasks":null,"conf":null,"max_active_runs":null,"ignore_first_depends_on_past":true}','running',1798900002823952,3,NULL);
CREATE TABLE backup_key (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "backup_key" VALUES('fernet.key','AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=');
CREATE TABLE callback (
	id INTEGER NOT NULL, 
	dag_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	run TEXT NOT NULL, 
	task TEXT, 
	message TEXT NOT NULL, 
	deadline_index BIGINT NOT NULL, 
	tries BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE cleaned_failure (
	dag_id TEXT NOT NULL, 
	logical_date BIGINT NOT NULL, 
	"end" BIGINT NOT NULL, 
	run_after BIGINT NOT NULL, 
	is_partial BOOLEAN NOT NULL, 
	PRIMARY KEY (dag_id, logical_date)
);
CREATE TABLE cleaned_span (
	dag_id TEXT NOT NULL, 
	first BIGINT NOT NULL, 
	last BIGINT NOT NULL, 
	"end" BIGINT NOT NULL, 
	PRIMARY KEY (dag_id, first)
);
CREATE TABLE command (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	body TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	is_done BOOLEAN NOT NULL, 
	result BIGINT, 
	error TEXT, 
	reply BLOB
);
CREATE TABLE connection (
	conn_id TEXT NOT NULL, 
	conn_type TEXT, 
	description TEXT, 
	host TEXT, 
	schema TEXT, 
	login TEXT, 
	password TEXT, 
	port BIGINT, 
	extra TEXT, 
	PRIMARY KEY (conn_id)
);
CREATE TABLE counter (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE dag (
	dag_id TEXT NOT NULL, 
	file TEXT NOT NULL, 
	version TEXT NOT NULL, 
	generation BIGINT NOT NULL, 
	generation_pin TEXT, 
	is_paused BOOLEAN NOT NULL, 
	is_stale BOOLEAN NOT NULL, 
	has_import_error BOOLEAN NOT NULL, 
	position TEXT, 
	next_interval TEXT, 
	horizon BIGINT, 
	reason TEXT, 
	cause TEXT, 
	schedule_change TEXT, 
	failures_in_a_row BIGINT NOT NULL, 
	deadlines_checked_until BIGINT, 
	asset_queue TEXT NOT NULL, 
	asset_interval TEXT, 
	parsed_at BIGINT, 
	revision BIGINT NOT NULL, 
	display_name TEXT, 
	description TEXT, 
	schedule_summary TEXT NOT NULL, 
	schedule_description TEXT NOT NULL, 
	owners TEXT NOT NULL, 
	tags TEXT NOT NULL, 
	PRIMARY KEY (dag_id)
);
INSERT INTO "dag" VALUES('daily','backfills.py','8605446b2dadd180',2,NULL,1,0,0,NULL,'{"start":"2024-05-01T00:00:00Z","end":"2024-05-02T00:00:00Z","run_after":"2024-05-02T00:00:00Z"}',1715126400000000,'paused',NULL,NULL,0,NULL,'{}',NULL,1798899996435205,33,NULL,NULL,'0 0 * * *','At 00:00 every day','["airflow"]','[]');
CREATE TABLE dag_file (
	file TEXT NOT NULL, 
	parsed_at BIGINT NOT NULL, 
	fingerprint BLOB NOT NULL, 
	source TEXT NOT NULL, 
	error TEXT, 
	error_file TEXT, 
	error_line BIGINT, 
	traceback TEXT, 
	PRIMARY KEY (file)
);
INSERT INTO "dag_file" VALUES('backfills.py',1798899996428763,X'','import os
import subprocess
from datetime import datetime

from airflow import DAG
from airflow.decorators import task

with DAG("daily", start_date=datetime(2024, 5, 1), schedule="@daily", max_active_runs=1):

    @task
    def extract(ds=None):
        if ds == "2024-05-02":
            raise ValueError("no sales that day")
        if number := os.environ.get(f"PAUSE_ON_{ds[-2:]}"):
            subprocess.run(["tidewheel", "backfill", "pause", number], check=True)

    @task
    def publish():
        pass

    extract() >> publish()
',NULL,NULL,NULL,NULL);
CREATE TABLE dag_version (
	dag_id TEXT NOT NULL, 
	version TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	spec TEXT NOT NULL, 
	PRIMARY KEY (dag_id, version)
);
INSERT INTO "dag_version" VALUES('daily','8605446b2dadd180',1798899996435395,'{"dag_id":"daily","file":"backfills.py","generation":2,"generation_reason":"it is not built with airflow.sdk or an argument new in Airflow 3","timetable":{"kind":"CronDataIntervalTimetable","args":{"expression":"0 0 * * *","timezone":"UTC"},"summary":"0 0 * * *","description":"At 00:00 every day"},"tasks":[{"task_id":"extract","operator":"@task","retry_delay":300.0,"retry_backoff":0.0,"module":"tidewheel.sdk.tasks.decorators","ui_color":"#ffefeb","template_fields":["templates_dict","op_args","op_kwargs"]},{"task_id":"publish","operator":"@task","upstream":["extract"],"retry_delay":300.0,"retry_backoff":0.0,"module":"tidewheel.sdk.tasks.decorators","ui_color":"#ffefeb","template_fields":["templates_dict","op_args","op_kwargs"]}],"start_date":"2024-05-01T00:00:00Z","catchup":true,"catchup_is_implied":true,"max_active_runs":1,"owners":["airflow"]}');
CREATE TABLE lease (
	id BIGINT NOT NULL, 
	epoch BIGINT NOT NULL, 
	holder TEXT, 
	is_scheduler BOOLEAN NOT NULL, 
	heartbeat BIGINT, 
	wanted_at BIGINT, 
	PRIMARY KEY (id)
);
INSERT INTO "lease" VALUES(1,0,NULL,0,NULL,NULL);
CREATE TABLE login (
	token_hash TEXT NOT NULL, 
	username TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (token_hash)
);
CREATE TABLE pool (
	name TEXT NOT NULL, 
	slots BIGINT NOT NULL, 
	description TEXT, 
	include_deferred BOOLEAN NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE run (
	id INTEGER NOT NULL, 
	dag_id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	run_type TEXT NOT NULL, 
	state TEXT NOT NULL, 
	version TEXT NOT NULL, 
	run_after BIGINT NOT NULL, 
	sort_date BIGINT NOT NULL, 
	logical_date BIGINT, 
	data_interval_start BIGINT, 
	data_interval_end BIGINT, 
	queued_at BIGINT, 
	start_date BIGINT, 
	end_date BIGINT, 
	conf TEXT NOT NULL, 
	note TEXT, 
	triggered_by TEXT, 
	backfill_id BIGINT, 
	only_tasks TEXT, 
	asset_events TEXT, 
	alerts_sent TEXT, 
	clear_number BIGINT NOT NULL, 
	reason TEXT, 
	cause TEXT, 
	revision BIGINT NOT NULL, 
	redo TEXT, 
	is_owed BOOLEAN NOT NULL, 
	fails_anyway BOOLEAN NOT NULL, 
	started_by_backfill BOOLEAN NOT NULL, 
	triggered_via TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "run" VALUES(1,'daily','backfill__2024-05-01T00:00:00+00:00','backfill','success','8605446b2dadd180',1714608000000000,1714521600000000,1714521600000000,1714521600000000,1714608000000000,1798899996581807,1798899996701097,1798899997713134,'{}',NULL,'ada',1,NULL,NULL,NULL,0,NULL,NULL,6,NULL,0,0,0,NULL);
INSERT INTO "run" VALUES(2,'daily','backfill__2024-05-02T00:00:00+00:00','backfill','failed','8605446b2dadd180',1714694400000000,1714608000000000,1714608000000000,1714608000000000,1714694400000000,1798899996581807,1798899997716799,1798899997792332,'{}',NULL,'ada',1,NULL,NULL,NULL,0,'task_failed','extract',8,NULL,0,0,0,NULL);
INSERT INTO "run" VALUES(3,'daily','backfill__2024-05-03T00:00:00+00:00','backfill','success','8605446b2dadd180',1714780800000000,1714694400000000,1714694400000000,1714694400000000,1714780800000000,1798899999713031,1798899999713031,1798900000360567,'{}',NULL,'ada',2,NULL,NULL,NULL,1,NULL,NULL,21,NULL,0,0,0,NULL);
INSERT INTO "run" VALUES(4,'daily','backfill__2024-05-04T00:00:00+00:00','backfill','success','8605446b2dadd180',1714867200000000,1714780800000000,1714780800000000,1714780800000000,1714867200000000,1798900000367309,1798900000367309,1798900001464529,'{}',NULL,'ada',2,NULL,NULL,NULL,1,NULL,NULL,24,NULL,0,0,0,NULL);
INSERT INTO "run" VALUES(5,'daily','backfill__2024-05-05T00:00:00+00:00','backfill','queued','8605446b2dadd180',1714953600000000,1714867200000000,1714867200000000,1714867200000000,1714953600000000,1798899996581807,1798899997966136,1798899998175509,'{}',NULL,'ada',2,'["extract"]',NULL,NULL,0,'backfill_paused','2',23,'{"tasks":"completed","state_before":"success","only_tasks_before":null}',0,0,0,NULL);
INSERT INTO "run" VALUES(6,'daily','backfill__2024-05-06T00:00:00+00:00','backfill','success','8605446b2dadd180',1715040000000000,1714953600000000,1714953600000000,1714953600000000,1715040000000000,1798900002823952,1798900002907935,1798900003924394,'{}',NULL,'ada',3,NULL,NULL,NULL,0,NULL,NULL,29,NULL,0,0,0,NULL);
INSERT INTO "run" VALUES(7,'daily','backfill__2024-05-07T00:00:00+00:00','backfill','running','8605446b2dadd180',1715126400000000,1715040000000000,1715040000000000,1715040000000000,1715126400000000,1798900002823952,1798900003927591,NULL,'{}',NULL,'ada',3,NULL,NULL,NULL,0,NULL,NULL,33,NULL,0,0,0,NULL);
INSERT INTO "run" VALUES(8,'daily','backfill__2024-05-08T00:00:00+00:00','backfill','queued','8605446b2dadd180',1715212800000000,1715126400000000,1715126400000000,1715126400000000,1715212800000000,1798900002823952,NULL,NULL,'{}',NULL,'ada',3,NULL,NULL,NULL,0,NULL,NULL,33,NULL,0,0,0,NULL);
CREATE TABLE task_instance (
	run BIGINT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index BIGINT NOT NULL, 
	state TEXT, 
	try_number BIGINT NOT NULL, 
	max_tries BIGINT NOT NULL, 
	crashes BIGINT NOT NULL, 
	attempt BIGINT, 
	start_date BIGINT, 
	end_date BIGINT, 
	first_start_date BIGINT, 
	reschedules BIGINT NOT NULL, 
	wake_at BIGINT, 
	deferral TEXT, 
	output_length BIGINT, 
	skips TEXT, 
	map_label TEXT, 
	note TEXT, 
	reason TEXT, 
	cause TEXT, 
	PRIMARY KEY (run, task_id, map_index)
)
 WITHOUT ROWID

;
INSERT INTO "task_instance" VALUES(1,'extract',-1,'success',1,0,0,1,1798899996708784,1798899997670514,1798899996708784,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(1,'publish',-1,'success',1,0,0,2,1798899997670658,1798899997713008,1798899997670658,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(2,'extract',-1,'failed',1,0,0,3,1798899997717367,1798899997792214,1798899997717367,0,NULL,NULL,NULL,NULL,NULL,NULL,'task_failed','ValueError: no sales that day');
INSERT INTO "task_instance" VALUES(2,'publish',-1,'upstream_failed',0,0,0,NULL,1798899997792332,1798899997792332,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'trigger_rule','extract (failed)');
INSERT INTO "task_instance" VALUES(3,'extract',-1,'success',2,1,0,10,1798899999720906,1798900000360426,1798899999720906,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(3,'publish',-1,'success',1,0,0,5,1798899997841240,1798899997875662,1798899997841240,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(4,'extract',-1,'success',2,1,0,11,1798900000367695,1798900001464407,1798900000367695,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(4,'publish',-1,'success',1,0,0,7,1798899997923098,1798899997954037,1798899997923098,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(5,'extract',-1,'success',1,0,0,8,1798899997966740,1798899998125416,1798899997966740,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(5,'publish',-1,'success',1,0,0,9,1798899998125522,1798899998175429,1798899998125522,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(6,'extract',-1,'success',1,0,0,12,1798900002915323,1798900003895648,1798900002915323,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(6,'publish',-1,'success',1,0,0,13,1798900003895794,1798900003924258,1798900003895794,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(7,'extract',-1,'success',1,0,0,14,1798900003928122,1798900004967146,1798900003928122,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "task_instance" VALUES(7,'publish',-1,NULL,0,0,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'upstream',NULL);
CREATE TABLE tidewheel_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "tidewheel_version" VALUES('0001');
CREATE TABLE variable (
	"key" TEXT NOT NULL, 
	value TEXT NOT NULL, 
	description TEXT, 
	PRIMARY KEY ("key")
);
CREATE TABLE xcom (
	run BIGINT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index BIGINT NOT NULL, 
	"key" TEXT NOT NULL, 
	part BIGINT NOT NULL, 
	parts BIGINT NOT NULL, 
	timestamp BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (run, task_id, map_index, "key", part)
);
CREATE INDEX run_by_date ON run (dag_id, sort_date, id);
CREATE INDEX run_by_state ON run (state, dag_id, end_date);
CREATE INDEX run_by_backfill ON run (backfill_id, state) WHERE backfill_id IS NOT NULL;
CREATE UNIQUE INDEX run_per_interval ON run (dag_id, logical_date) WHERE run_type IN ('scheduled', 'backfill');
CREATE UNIQUE INDEX run_by_run_id ON run (dag_id, run_id);
CREATE INDEX run_by_run_after ON run (run_after);
CREATE INDEX run_by_sort_date ON run (sort_date);
CREATE INDEX task_instance_by_state ON task_instance (state, run) WHERE state <> 'success';
CREATE INDEX attempt_by_task ON attempt (run, task_id, map_index);
CREATE INDEX attempt_unended ON attempt (id) WHERE end_date IS NULL;
CREATE INDEX asset_event_by_uri ON asset_event (uri, id);
CREATE INDEX command_by_age ON command (is_done, created_at);
CREATE INDEX audit_by_dag ON audit (dag_id, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('command',9);
COMMIT;
