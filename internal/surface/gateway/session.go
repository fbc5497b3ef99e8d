package gateway

import (
	"context"
	"time"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/statedb"
	"hermes/internal/tool/hook"
)

const reviewTimeout = 30 * time.Second

// expired reports whether a session whose last turn ended at active is over. The day is that of now's zone.
func expired(policy config.SessionReset, active, now time.Time) bool {
	year, month, day := now.Date()
	boundary := time.Date(year, month, day, policy.AtHour, 0, 0, 0, now.Location())
	if boundary.After(now) {
		boundary = time.Date(year, month, day-1, policy.AtHour, 0, 0, 0, now.Location())
	}
	idle, daily := now.Sub(active) >= time.Duration(policy.IdleMinutes)*time.Minute, active.Before(boundary)
	return !active.IsZero() && map[string]bool{"idle": idle, "daily": daily, "both": idle || daily}[policy.Mode]
}

// join sets x.chat to the chat of the session key, in a new session if the old one is over and may be left.
func (x *exchange) join(ctx context.Context, input agent.Input, mayReset bool) (leave func(), err error) {
	known, err := x.inbox.Chat(x.Key)
	if err != nil {
		return nil, err
	}
	over := mayReset && expired(x.cfg.SessionReset, known.Active, time.Now().In(x.cfg.Location())) && !x.live.Working(x.Key)
	opening := profile.Opening{
		Session: known.Session, Surface: x.Platform, Shared: x.Shared, Stepwise: true, Yolo: config.SwitchedOn(x.cfg.Var("HERMES_YOLO_MODE")),
	}
	if x.chat, leave, err = x.live.Join(ctx, x.Key, opening); err != nil || !over {
		return leave, err
	}

	reviewing, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if err := x.chat.Review(reviewing, input); ctx.Err() == nil {
		x.note("the review for memory", err)
	}
	leave()
	p := x.live.Profile()
	defer p.Close()
	opening.Session = p.NewSessionID()
	x.note("ending a session", p.Sessions.End(known.Session, "session_reset"))
	if !x.commit(x.envelope, func(tx *statedb.Tx) { inbox.Move(tx, x.Key, opening.Session, time.Time{}) }) {
		opening.Session = known.Session
	} else if x.cfg.SessionReset.Notify {
		x.notices = append(x.notices, x.cfg.Say("This is a new session (session_reset). The last one, %s, is kept and can be searched.",
			"这是新的会话（session_reset）。上一个会话 %s 已保留，可以搜索。", known.Session))
	}
	if opening.Session != known.Session {
		x.observeReset()
		p.Hooks.Tell(ctx, hook.OnSessionFinalize, hook.In(known.Session, x.caller))
		p.Hooks.Tell(ctx, hook.OnSessionReset, hook.In(opening.Session, x.caller))
	}
	x.chat, leave, err = x.live.Join(ctx, x.Key, opening)
	return leave, err
}
