-- The Python Hermes's tables. laterColumns has the rest of tasks.
CREATE TABLE IF NOT EXISTS tasks (
	id TEXT PRIMARY KEY, title TEXT NOT NULL, body TEXT, assignee TEXT, status TEXT NOT NULL, priority INTEGER DEFAULT 0,
	created_by TEXT, created_at INTEGER NOT NULL, started_at INTEGER, completed_at INTEGER,
	workspace_kind TEXT NOT NULL DEFAULT 'scratch', workspace_path TEXT, claim_lock TEXT, claim_expires INTEGER);
CREATE TABLE IF NOT EXISTS task_links (parent_id TEXT NOT NULL, child_id TEXT NOT NULL, PRIMARY KEY (parent_id, child_id));
CREATE TABLE IF NOT EXISTS task_comments (
	id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT NOT NULL, author TEXT NOT NULL, body TEXT NOT NULL, created_at INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS task_events (
	id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT NOT NULL, run_id INTEGER, kind TEXT NOT NULL, payload TEXT, created_at INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS task_runs (
	id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT NOT NULL, profile TEXT, step_key TEXT, status TEXT NOT NULL,
	claim_lock TEXT, claim_expires INTEGER, worker_pid INTEGER, max_runtime_seconds INTEGER, last_heartbeat_at INTEGER,
	started_at INTEGER NOT NULL, ended_at INTEGER, outcome TEXT, summary TEXT, metadata TEXT, error TEXT);
CREATE TABLE IF NOT EXISTS kanban_notify_subs (
	task_id TEXT NOT NULL, platform TEXT NOT NULL, chat_id TEXT NOT NULL, thread_id TEXT NOT NULL DEFAULT '', user_id TEXT,
	notifier_profile TEXT, created_at INTEGER NOT NULL, last_event_id INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (task_id, platform, chat_id, thread_id));
CREATE INDEX IF NOT EXISTS idx_tasks_assignee_status ON tasks (assignee, status);
CREATE INDEX IF NOT EXISTS idx_tasks_status ON tasks (status);
CREATE INDEX IF NOT EXISTS idx_links_child ON task_links (child_id);
CREATE INDEX IF NOT EXISTS idx_comments_task ON task_comments (task_id, created_at);
CREATE INDEX IF NOT EXISTS idx_events_task ON task_events (task_id, created_at);
CREATE INDEX IF NOT EXISTS idx_runs_task ON task_runs (task_id, started_at);

-- What we add to a task. One with no row here was made by the owner of the home.
CREATE TABLE go_tasks (
	task_id TEXT PRIMARY KEY,
	authors TEXT,       -- JSON; the last one assigned it
	by_owner INTEGER,   -- that one could assign to any profile
	origin TEXT,        -- the task whose workers made this one, directly or not
	session TEXT,       -- of its worker, in the assignee's state.db
	locked_run INTEGER, -- a run whose process holds a lock file
	crashes INTEGER,
	retry_at INTEGER,
	alert INTEGER,      -- it was blocked, and nobody has been told
	folder TEXT,        -- where its worker ran
	made_on TEXT        -- the host on which we made that folder, if we did
) WITHOUT ROWID;
CREATE INDEX go_tasks_alert ON go_tasks (alert) WHERE alert = 1;
CREATE INDEX go_tasks_origin ON go_tasks (origin) WHERE origin IS NOT NULL;
