package profile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"hermes/internal/store/skills"
	"hermes/internal/store/usage"
	"hermes/internal/toolset/skilltool"
	"hermes/internal/turn"
)

// These are for a surface that keeps a chat on screen. All may be called while a turn runs.

// Status is where a chat stands. It costs nothing to ask for.
type Status struct {
	Session, Profile, Model, Host string
	Yolo                          bool
}

// Status returns where the chat stands now.
func (c *Chat) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	setup := c.conversation.Current()
	return Status{c.conversation.ID, c.profile.Config.Home.Profile, setup.Model.Endpoint().Model, setup.Start.Host.Name(), c.yolo}
}

// Meter is what the store knows of a chat's session.
type Meter struct {
	Dir          string
	Used, Window int // tokens; both 0 before the first message
	Spent        usage.Total
}

// Meter reads the session, and may ask the model's server for the size of its window.
func (c *Chat) Meter(ctx context.Context) (meter Meter, err error) {
	p, conversation := c.newest(), c.current()
	defer p.Close()
	var dirErr, gaugeErr error
	meter.Dir, dirErr = conversation.WorkingDir()
	meter.Used, meter.Window, gaugeErr = conversation.Gauge(ctx)
	totals, err := p.Usage.Totals(usage.Filter{Session: conversation.ID}, usage.All)
	if len(totals) > 0 {
		meter.Spent = totals[0]
	}
	return meter, errors.Join(dirErr, gaugeErr, err)
}

// Interrupt stops the running turn, if there is one. What waits for a turn gets one next, unless it is dropped.
func (c *Chat) Interrupt(dropQueue bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop == nil {
		return
	}
	if dropQueue {
		c.queue = nil
		c.conversation.Unheard()
	}
	c.stop()
}

// ReadDir lists a folder on the chat's host, as far as @ references and the path limits reach.
func (c *Chat) ReadDir(ctx context.Context, name string) ([]fs.DirEntry, error) {
	return c.current().ReadDir(ctx, name)
}

// Skills lists the skills that a caller may load, as commands.
func (c *Chat) Skills(caller turn.Caller) (list []Command) {
	p, tools := c.newest(), c.current().Current().ToolsOf(caller)
	defer p.Close()
	if !tools.Has(skilltool.View) {
		return nil
	}
	usable, _ := skills.NewLibrary(p.Config).For(skills.Audience{Surface: caller.Surface, Has: tools.Has})
	for _, skill := range usable {
		list = append(list, Command{Name: skill.Name, Args: "[REQUEST]", Help: skill.Description})
	}
	return list
}

// Checkpoint is an entry of the list that /rollback numbers from 1.
type Checkpoint struct{ When, Reason string }

// Checkpoints returns that list.
func (c *Chat) Checkpoints(ctx context.Context) ([]Checkpoint, error) {
	p := c.newest()
	defer p.Close()
	list, err := p.OpenCheckpoints(ctx, c.opening.Dir, c.Session())
	if err != nil {
		return nil, err
	}
	return list.describe(), list.Close()
}

func (c *Checkpoints) describe() (list []Checkpoint) {
	for _, entry := range c.entries {
		reason := entry.Reason
		if at := (site{entry.store.Host.Name(), entry.Dir}); at != c.start {
			reason += fmt.Sprintf("  (in %s on %s)", at.Dir, at.Host)
		}
		list = append(list, Checkpoint{entry.Time.In(c.profile.agent.Location).Format("Jan 02 15:04:05"), reason})
	}
	return list
}
