"""Prints every row of a home's sessions and messages, and each conversation as the Python Hermes would replay it."""
import json
import sqlite3

from hermes_constants import get_hermes_home
from hermes_state import SessionDB

theirs = SessionDB()
db = sqlite3.connect(get_hermes_home() / "state.db")
db.row_factory = sqlite3.Row
rows = {"%s %s" % (table, row["id"]): {key: repr(row[key]) for key in row.keys()} for table in ("sessions", "messages") for row in db.execute("SELECT * FROM " + table)}
for row in db.execute("SELECT id FROM sessions"):
    rows["replay " + row["id"]] = {str(i): "%s %s" % (m["role"], m["content"]) for i, m in enumerate(theirs.get_messages_as_conversation(row["id"]))}
print(json.dumps(rows))
