CREATE TABLE sales (day text PRIMARY KEY, n integer);
INSERT INTO sales VALUES ('{{ ds }}', {{ params.n }});
