package main

import (
	"os"
	"strings"
	"testing"
)

func TestAGatewayThatCannotSaveSaysSoAndLosesNothing(t *testing.T) {
	b := newBot(t, "", "TELEGRAM_ALLOW_ALL_USERS=true")
	b.asks(owner, "say ready", "ready")
	b.sql(`CREATE TRIGGER no_inbox BEFORE INSERT ON go_inbox BEGIN SELECT raise(ABORT, 'no room'); END;
		CREATE TRIGGER no_outbox BEFORE INSERT ON go_outbox BEGIN SELECT raise(ABORT, 'no room'); END`)
	lacks(t, b.asks(guest, "say at last", "cannot save"), "state.db")
	b.hears(b.direct(owner), "Profile default cannot save", "no room")
	b.sql("DROP TRIGGER no_inbox; DROP TRIGGER no_outbox")
	b.hears(b.direct(guest), "at last")
	equal(t, strings.Count(b.transcript(b.direct(guest)), "cannot save"), 1)
}

func TestAGatewayNoticesAFullDiskThoughNobodyWrites(t *testing.T) {
	b := newBot(t, "")
	b.asks(owner, "say ready", "ready")
	draft := b.home + "/gateway_state.json.new"
	eventually(t, "the status cannot be written", func() bool { return os.Mkdir(draft, 0o700) == nil })
	b.asks(owner, "say again", "again") // the stand-in's polls are long, and this ends one
	b.hears(b.direct(owner), "Profile default cannot save")
	b.awaitStatus("Cannot save")
	if err := os.Remove(draft); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the status recovers", func() bool {
		status := b.run("gateway", "status").stdout
		return strings.Contains(status, "connected") && !strings.Contains(status, "Cannot save")
	})
}
