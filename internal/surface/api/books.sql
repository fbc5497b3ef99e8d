-- Who last used a session here. A step is counted when a turn starts and when a reply ends, so a
-- history or a response that names the current step is the session's latest. "began" is the message
-- that started the last turn: if a later one has, another surface has been in the session.
CREATE TABLE go_api_sessions (
    session TEXT PRIMARY KEY REFERENCES sessions(id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    step INTEGER NOT NULL,
    began INTEGER
) WITHOUT ROWID;

-- Digests of the histories that our replies ended, and of conversations' names. A history that came
-- about twice has no session. The rows outlive their sessions, so that a second chat which reads the
-- same is never taken for the only one.
CREATE TABLE go_api_marks (mark TEXT PRIMARY KEY, session TEXT, step INTEGER) WITHOUT ROWID;

-- Stored responses, and under the digest of its Idempotency-Key, the reply to a request.
CREATE TABLE go_api_replies (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    session TEXT REFERENCES sessions(id) ON DELETE CASCADE,
    expires REAL NOT NULL,
    reply TEXT NOT NULL
);
CREATE INDEX go_api_replies_session ON go_api_replies (session);
CREATE INDEX go_api_replies_expiry ON go_api_replies (expires);
