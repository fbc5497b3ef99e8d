"""Adds to a home, through the Python Hermes's own code, what a few turns on its command line do not."""
from cron.jobs import create_job
from gateway.config import GatewayConfig, Platform
from gateway.pairing import PairingStore
from gateway.session import SessionSource, SessionStore
from hermes_cli import kanban_db
from hermes_constants import get_hermes_home
from hermes_state import SessionDB
import sys

db = SessionDB()


def converse(session, *texts):
    for i, text in enumerate(texts):
        db.append_message(session, ("user", "assistant")[i % 2], text)


db.create_session("lineage", "cli")
converse("lineage", "before the compression", "noted")
db.end_session("lineage", "compression")
db.create_session("lineage_2", "cli", parent_session_id="lineage")
converse("lineage_2", "the summary of part one", "noted")

db.create_session("picture", "cli")
converse("picture", [{"type": "text", "text": "这个机架"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}], "tidy")

db.create_session("rewound", "cli")
converse("rewound", "a kept question", "noted")
if hasattr(db, "rewind_to_message"):
    db.rewind_to_message("rewound", db.append_message("rewound", "user", "an undone question"))

chat = SessionSource(platform=Platform.TELEGRAM, chat_id=sys.argv[1], chat_type="dm", user_id=sys.argv[1])
converse(SessionStore(get_hermes_home() / "sessions", GatewayConfig()).get_or_create_session(chat).session_id, "said in the chat", "noted")
pairing = PairingStore()
pairing.approve_code("telegram", pairing.generate_code("telegram", sys.argv[1]))

create_job("check the disks", "0 9 1 1 *", name="from-python")
kanban_db.create_task(kanban_db.connect(), title="task-from-python")
