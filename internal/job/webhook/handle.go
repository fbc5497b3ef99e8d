package webhook

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/pause"
	"hermes/internal/store/people"
	"hermes/internal/store/skills"
	"hermes/internal/store/statedb"
	"hermes/internal/store/webhooks"
	"hermes/internal/text/plainjson"
	"hermes/internal/toolset/sendtool"
)

//go:embed instructions.md
var instructions string

// maxStarts keeps a delivery that brings the gateway down from doing so for ever.
const maxStarts = 3

// handle takes a delivery to its end, or leaves it to wait if it is cut off. Its error is the database's.
func (d *desk) handle(p *profile.Profile, delivery webhooks.Delivery) error {
	if !delivery.Direct {
		delivery.Session = cmp.Or(delivery.Session, fmt.Sprintf("webhook_%s_%d", delivery.Received.In(p.Config.Location()).Format("20060102_150405"), delivery.ID))
		if err := d.queue.Count(delivery, 1); err != nil {
			return err
		}
	}
	var letters []*outbox.Letter
	err := p.Contain(func() (err error) {
		letters, err = d.deliver(p, delivery)
		return err
	})
	if errors.Is(err, pause.ErrPaused) || errors.Is(err, errStopping) {
		return d.queue.Count(delivery, -1)
	}
	return d.end(p, delivery, letters, err)
}

func (d *desk) deliver(p *profile.Profile, delivery webhooks.Delivery) (letters []*outbox.Letter, _ error) {
	route, err := webhooks.Book{Config: p.Config}.Find(delivery.Route)
	if err = cmp.Or(err, route.Broken); err != nil {
		return nil, fmt.Errorf("its route has changed since: %w", err)
	} else if delivery.Starts >= maxStarts {
		return nil, fmt.Errorf("the gateway died %d times during its turn", maxStarts)
	}
	chats, err := Chats(sendtool.Directory{Config: p.Config, Inbox: d.inbox}, route.Deliver, delivery.Target)
	if err != nil {
		return nil, err
	}
	text := delivery.Text
	if delivery.Direct { // it comes from outside, so it names no file
		for _, to := range chats {
			letters = append(letters, &outbox.Letter{Address: to, Text: text})
		}
	} else if text, letters, err = d.turn(p, route, delivery, chats); err != nil {
		return nil, err
	}
	if route.Deliver == webhooks.GitHub && text != "" {
		return nil, comment(d.ctx, p.Config, delivery.Target, text)
	}
	return letters, nil
}

// turn runs as a member that is the route: in its workspace, and on its daily budget.
func (d *desk) turn(p *profile.Profile, route webhooks.Route, delivery webhooks.Delivery, chats []outbox.Address) (string, []*outbox.Letter, error) {
	system, err := withSkills(p, route.Skills)
	if err != nil {
		return "", nil, err
	}
	// What one event's author plants in the notes would be read by every later turn.
	opening := profile.Opening{Surface: surface, Job: surface + ":" + route.Name, Session: delivery.Session, Without: []string{"memory"}}
	errand, err := d.live.StartErrand(d.ctx, opening, []people.Author{{ID: route.Name, Surface: surface}}, p.Config.Platforms.Webhook.Timeout.Duration(), system)
	if err != nil {
		return "", nil, err
	}
	defer func() { p.Note("closing a webhook's session", errand.Close()) }()
	errand.Once(delivery.Status == webhooks.Begun, func(tx *statedb.Tx) { webhooks.Begin(tx, delivery.ID) })
	outcome, err := errand.Ask(delivery.Text)
	reply := strings.TrimSpace(outcome.Reply)
	if err != nil || strings.HasPrefix(reply, "[SILENT]") || strings.HasSuffix(reply, "[SILENT]") {
		return "", nil, err
	}
	return reply, errand.Letters(reply, chats), nil
}

// withSkills adds the route's skills to the instructions. An admin chose them, so the member needs no tool to read them.
func withSkills(p *profile.Profile, names []string) (string, error) {
	library, system := skills.NewLibrary(p.Config), strings.TrimSpace(instructions)
	for _, name := range names {
		skill, err := library.Find(name)
		if err = cmp.Or(err, skill.Broken); err != nil {
			return "", err
		}
		text, err := skill.Instructions()
		if err != nil {
			return "", err
		}
		system += "\n\nFollow the skill " + skill.Name + ":\n\n" + p.Mask(text)
	}
	return system, nil
}

// Chats resolves where a route delivers.
func Chats(directory sendtool.Directory, deliver string, target config.WebhookTarget) ([]outbox.Address, error) {
	if deliver == webhooks.GitHub {
		return nil, nil
	} else if target.Chat == "" {
		chats, err := directory.ResolveAll(deliver, outbox.Address{})
		for i := range chats {
			chats[i].Thread = cmp.Or(string(target.Thread), chats[i].Thread)
		}
		return chats, err
	}
	to, err := directory.Resolve(strings.TrimSuffix(fmt.Sprint(deliver, ":", target.Chat, ":", target.Thread), ":"))
	return []outbox.Address{to}, err
}

// comment posts through the gateway user's gh, which knows how to sign in.
func comment(ctx context.Context, cfg *config.Config, target config.WebhookTarget, text string) error {
	path := fmt.Sprintf("repos/%s/issues/%s/comments", target.Repo, target.Number)
	if !regexp.MustCompile(`^repos/\w[\w-]*/[\w.-]*\w[\w.-]*/issues/\d+/comments$`).MatchString(path) {
		return fmt.Errorf("%q and %q are not a repository and the number of an issue or pull request; check deliver_extra", target.Repo, target.Number)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "gh", "api", path, "--input", "-")
	command.Stdin, command.Stderr, command.Env, command.WaitDelay = bytes.NewReader(plainjson.Encode(map[string]string{"body": text})), &complaint, cfg.ChildEnv(), time.Second
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GH_HOST"} {
		if value := cfg.Var(name); value != "" {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	if err := command.Run(); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("gh could not post the comment: %w: %s", err, quote.OneLine(complaint.String(), 500)))
	}
	return nil
}

// end records a delivery, and posts its letters and any alert, in one commit.
func (d *desk) end(p *profile.Profile, delivery webhooks.Delivery, letters []*outbox.Letter, failure error) error {
	var admins []outbox.Address
	if delivery.Status = webhooks.OK; failure != nil {
		delivery.Status, delivery.Error = webhooks.Failed, p.Mask(failure.Error())
		p.Log.Error("a delivery failed", "logger", surface, "route", delivery.Route, "session", delivery.Session, "error", failure)
		var err error
		admins, err = sendtool.Directory{Config: p.Config, Inbox: d.inbox}.Alerts()
		p.Note("finding the admins", err)
	} else {
		p.Log.Info("a delivery ended", "logger", surface, "route", delivery.Route, "session", delivery.Session)
	}
	defer d.live.Posted()
	return d.queue.DB.Write(func(tx *statedb.Tx) error {
		if inbox.Report(tx, letters...); len(letters) > 0 {
			delivery.FirstLetter, delivery.LastLetter = letters[0].ID, letters[len(letters)-1].ID
		}
		if !webhooks.End(tx, delivery) {
			return nil
		}
		text := p.Config.Say("⚠ The webhook **%s** of profile %s failed. It alerts once an hour; `hermes webhook history` has the rest.",
			"⚠ Webhook **%s**（配置 %s）失败。每小时最多提醒一次，`hermes webhook history` 可查看全部记录。", quote.Literal(delivery.Route), p.Config.Home.Profile)
		for _, to := range admins {
			inbox.Report(tx, &outbox.Letter{Address: to, Text: text + "\n" + quote.Fence(cut(delivery.Error, 2000))})
		}
		return nil
	})
}
