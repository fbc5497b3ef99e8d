-- Each distinct system prompt, stored once however many sessions use it.
CREATE TABLE go_prompts (hash TEXT PRIMARY KEY, prompt TEXT NOT NULL);

-- What a session needs besides its messages: its prompt's hash, its directory, its to-do list.
-- No foreign key, so that the Python Hermes can still delete sessions.
CREATE TABLE go_session_state (
    session_id TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT,
    PRIMARY KEY (session_id, key)
) WITHOUT ROWID;
