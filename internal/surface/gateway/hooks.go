package gateway

import (
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/tool/hook"
)

func (t *tenant) withHooks(use func(*hook.Set)) {
	p := t.live.Profile()
	defer p.Close()
	use(p.Hooks)
}

// screen lets the hooks drop or rewrite a message, before anything is decided about its sender.
func (l *link) screen(m *platform.Message) (kept bool) {
	kept = true
	l.tenant.withHooks(func(hooks *hook.Set) {
		for _, answer := range hooks.Fire(l.tenant.life, hook.PreGatewayDispatch, hook.Arrival{Event: hook.Inbound{Text: m.Text, MessageID: m.ID, Source: hook.Source{
			Platform: l.name, ChatID: m.At.Chat, ChatName: m.ChatName, ChatType: string(m.ChatType), ThreadID: m.At.Thread, UserID: m.From.ID, UserName: m.From.Name,
		}}}, nil) {
			switch answer.Action {
			case "skip", "block":
				l.tenant.log.Info("a hook dropped a message", "platform", l.name, "user", m.From.ID, "by", answer.By)
				kept = false
			case "rewrite":
				m.Text = answer.Text
			case "allow":
			default:
				continue
			}
			return
		}
	})
	return kept
}

// observe tells the handler.py hooks of a step of this exchange.
func (x *exchange) observe(event string, about hook.Gateway) {
	about.Platform, about.UserID, about.SessionKey = x.Platform, x.From.ID, x.Key
	x.withHooks(func(hooks *hook.Set) { hooks.Observe(x.turns, event, about) })
}

func (x *exchange) observeReset() {
	x.observe("session:end", hook.Gateway{})
	x.observe("session:reset", hook.Gateway{})
}
