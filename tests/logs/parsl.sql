-- From a run of Parsl on three workers, without the columns that are not read.
CREATE TABLE try (run_id, task_id, try_id, task_executor, hostname, task_try_time_running, task_try_time_returned);
INSERT INTO try VALUES
  ('r', 0, 0, 'HighThroughputExecutor', 'n1', '2027-01-01 05:41:27.667458', '2027-01-01 05:41:28.172013'),
  ('r', 1, 0, 'HighThroughputExecutor', 'n1', '2027-01-01 05:41:27.679936', '2027-01-01 05:41:28.283306'),
  ('r', 2, 0, 'HighThroughputExecutor', 'n1', '2027-01-01 05:41:27.683239', '2027-01-01 05:41:28.389299'),
  ('r', 9, 0, 'HighThroughputExecutor', 'n1', '2027-01-01 05:41:30.086088', '2027-01-01 05:41:30.390498'),
  ('r', 10, 0, 'HighThroughputExecutor', 'n1', NULL, '2027-01-01 05:41:30.709069'),
  ('r', 11, 0, '_parsl_internal', 'n1', '2027-01-01 05:41:20.116655', '2027-01-01 05:41:20.117342'),
  ('r', 12, 0, 'HighThroughputExecutor', 'n1', '2027-01-01 05:41:30.392176', '2027-01-01 05:41:30.646311'),
  ('r', 9, 1, 'HighThroughputExecutor', 'n1', '2027-01-01 05:41:30.400420', '2027-01-01 05:41:30.706989'),
  ('r', 13, 0, 'HighThroughputExecutor', 'n1', NULL, '2027-01-01 05:41:30.709975');
ALTER TABLE try ADD task_try_time_launched;
CREATE TABLE task (run_id, task_id, task_func_name);
INSERT INTO task VALUES
  ('r', 0, 'nap'),
  ('r', 1, 'nap'),
  ('r', 2, 'nap'),
  ('r', 9, 'bad'),
  ('r', 10, 'after'),
  ('r', 11, 'j'),
  ('r', 12, 'nap'),
  ('r', 13, 'nap');
ALTER TABLE task ADD task_depends;
CREATE TABLE status (run_id, task_id, try_id, task_status_name, timestamp);
INSERT INTO status VALUES
  ('r', 0, 0, 'exec_done', '2027-01-01 05:41:28.172233'),
  ('r', 0, 0, 'running', '2027-01-01 05:41:27.667458'),
  ('r', 0, 0, 'running_ended', '2027-01-01 05:41:28.168501'),
  ('r', 1, 0, 'exec_done', '2027-01-01 05:41:28.283414'),
  ('r', 1, 0, 'running', '2027-01-01 05:41:27.679936'),
  ('r', 1, 0, 'running_ended', '2027-01-01 05:41:28.280625'),
  ('r', 2, 0, 'exec_done', '2027-01-01 05:41:28.389441'),
  ('r', 2, 0, 'running', '2027-01-01 05:41:27.683239'),
  ('r', 2, 0, 'running_ended', '2027-01-01 05:41:28.383982'),
  ('r', 9, 0, 'fail_retryable', '2027-01-01 05:41:30.390776'),
  ('r', 9, 1, 'failed', '2027-01-01 05:41:30.708526'),
  ('r', 9, 0, 'running', '2027-01-01 05:41:30.086088'),
  ('r', 9, 1, 'running', '2027-01-01 05:41:30.400420'),
  ('r', 9, 0, 'running_ended', '2027-01-01 05:41:30.386754'),
  ('r', 9, 1, 'running_ended', '2027-01-01 05:41:30.701522'),
  ('r', 10, 0, 'dep_fail', '2027-01-01 05:41:30.709159'),
  ('r', 11, 0, 'exec_done', '2027-01-01 05:41:30.646588'),
  ('r', 11, 0, 'joining', '2027-01-01 05:41:20.117378'),
  ('r', 11, 0, 'running', '2027-01-01 05:41:20.116655'),
  ('r', 11, 0, 'running_ended', '2027-01-01 05:41:20.117192'),
  ('r', 12, 0, 'exec_done', '2027-01-01 05:41:30.646416'),
  ('r', 12, 0, 'running', '2027-01-01 05:41:30.392176'),
  ('r', 12, 0, 'running_ended', '2027-01-01 05:41:30.642936'),
  ('r', 13, 0, 'memo_done', '2027-01-01 05:41:30.710120');
