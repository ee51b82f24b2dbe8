made:
  schedule: "0 3 * * *"
  start_date: 2026-01-01
  default_args:
    retries: 2
  task_groups:
    - group_name: extract
  tasks:
    - task_id: first
      operator: airflow.providers.standard.operators.bash.BashOperator
      bash_command: echo {{ ds }} > made.txt
      cwd: .
      task_group_name: extract
    - task_id: second
      operator: airflow.operators.bash.BashOperator
      bash_command: echo second >> made.txt
      cwd: .
      dependencies: [first]
