package gateway

import (
	"encoding/json"
	"time"

	"hermes/internal/store/inbox"
	"hermes/internal/store/statedb"
	"hermes/internal/surface/gateway/platform"
)

// The next step toward a goal is a row of the inbox, so it survives a restart and waits behind what people write.

// nextStep returns the change that queues that step, if the sender's goal is to go on.
func (x *exchange) nextStep() func(*statedb.Tx) {
	if x.chat == nil || !x.chat.Pursues(x.caller) {
		return func(*statedb.Tx) {}
	}
	return x.queueStep
}

func (x *exchange) queueStep(tx *statedb.Tx) {
	step := envelope{
		Message:  platform.Message{At: x.At, ChatType: x.ChatType, From: x.From},
		Platform: x.Platform, Key: x.Key, Shared: x.Shared, Mode: enqueue, Pursue: true,
	}
	encoded, _ := json.Marshal(step) // only plain values
	inbox.Requeue(tx, inbox.Row{Origin: "goal " + x.Key, Time: time.Now(), Queue: x.Key, Sender: x.From.ID, Message: encoded})
}

// yields sends a step to the back of the queue if anything else waits there.
func (x *exchange) yields() bool {
	if !x.Pursue || x.batch[0].Begun {
		return false
	}
	waiting, err := x.inbox.Count(x.Key)
	return err == nil && waiting > 1 && x.commit(x.envelope, x.queueStep)
}
