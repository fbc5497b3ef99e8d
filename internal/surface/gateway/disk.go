package gateway

import (
	"context"
	"maps"
	"time"

	"hermes/internal/guard/quote"
	"hermes/internal/store/outbox"
)

// warnEvery is how often one chat is told that nothing can be saved.
const warnEvery = time.Hour

// cannotSave reports whether err is a failure. If so, it tells the admins and whoever wrote e,
// who would otherwise hear nothing until the disk is mended.
func (t *tenant) cannotSave(e envelope, what string, err error) bool {
	if !t.note(what, err) {
		return false
	}
	t.alertOfDisk(err)
	t.warn(e.address(), t.config().Say("⚠ I cannot save anything just now, so I cannot answer. If no answer follows once that is mended, send your message again.",
		"⚠ 我现在无法保存任何内容，因此无法答复。如果修复后仍没有答复，请重新发送。"))
	return true
}

func (t *tenant) alertOfDisk(cause error) {
	for _, to := range t.alertChats() {
		t.warn(to, t.config().Say("⚠ Profile %s cannot save, so its chats and jobs wait until this is mended:", "⚠ 配置 %s 无法保存数据，修复之前对话和任务都将等待：", t.home.Profile)+
			"\n"+quote.Fence(t.describe(cause)))
	}
}

// alertChats returns where alerts go or, if that cannot be read now, where they last went.
func (t *tenant) alertChats() []outbox.Address {
	chats, err := t.directory().Alerts()
	t.note("finding the admins", err)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil || len(chats) > 0 {
		t.alerted = chats
	}
	return t.alerted
}

// warn sends without the outbox, which is on the same disk.
func (t *tenant) warn(to outbox.Address, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.warned, func(_ outbox.Address, at time.Time) bool { return time.Since(at) > warnEvery })
	if _, told := t.warned[to]; told {
		return
	}
	t.warned[to] = time.Now()
	t.senders.Go(func() {
		ctx, cancel := context.WithTimeout(t.life, sendTimeout)
		defer cancel()
		t.note("sending a warning", t.sendNow(ctx, &post{Address: to}, text, nil))
	})
}
