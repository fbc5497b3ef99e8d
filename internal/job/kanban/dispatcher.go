// Package kanban runs the tasks on the boards, each under the profile that it is assigned to.
package kanban

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/profile"
	"hermes/internal/store/kanban"
	"hermes/internal/store/pause"
)

const (
	// alertEvery keeps a board whose tasks all fail from flooding a chat.
	alertEvery   = 10 * time.Minute
	tasksInAlert = 10
)

// Dispatcher starts the tasks of the profiles that it is given. Any number may work on one board.
type Dispatcher struct {
	// Env returns the environment from which a profile takes its settings.
	Env func(config.Home) config.Env
	// If they are set: the one board to work on, how many attempts to start in all, and who is told of each.
	Only  string
	Most  int
	Ended func(task string)

	taking  sync.Mutex
	boards  map[string]openBoard // by path; one connection serves every profile
	opened  []*kanban.Board      // also those whose files have been replaced
	started int

	mu     sync.Mutex
	crews  map[*profile.Live]*crew
	busy   int           // looks and attempts that are under way
	idle   chan struct{} // for Drain
	closed bool
}

type openBoard struct {
	*kanban.Board
	file os.FileInfo
}

// crew is the workers of one profile.
type crew struct {
	live   *profile.Live
	ctx    context.Context
	cancel context.CancelFunc
	work   sync.WaitGroup

	looking, again bool // under the Dispatcher's mu

	// For whoever is looking.
	fault     error
	alertedAt time.Time
}

// Serve implements gateway.Service. With no board, it costs two looks for a file.
func (d *Dispatcher) Serve(live *profile.Live) (string, error) {
	if len(kanban.Boards{Root: live.Home.Root}.List()) > 0 {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.wake(d.crew(live))
	}
	return "", nil
}

// Drain runs what the profiles can start now, and what that makes ready. It returns once nothing runs.
func (d *Dispatcher) Drain(ctx context.Context, lives []*profile.Live) (err error) {
	d.mu.Lock()
	d.idle, d.busy = make(chan struct{}), 1
	for _, live := range lives {
		d.wake(d.crew(live))
	}
	d.done()
	crews := d.crews
	d.mu.Unlock()
	select {
	case <-d.idle:
	case <-ctx.Done():
	}
	d.Shutdown(ctx)
	for _, c := range crews {
		err = errors.Join(err, c.fault)
	}
	return errors.Join(err, context.Cause(ctx))
}

func (d *Dispatcher) crew(live *profile.Live) *crew {
	if d.crews == nil {
		d.crews = map[*profile.Live]*crew{}
	}
	if d.crews[live] == nil {
		c := &crew{live: live}
		c.ctx, c.cancel = context.WithCancel(context.Background())
		d.crews[live] = c
	}
	return d.crews[live]
}

func (d *Dispatcher) done() {
	if d.busy--; d.busy == 0 && d.idle != nil {
		close(d.idle)
	}
}

// wake has a crew look for work, without waiting for a board that another process has locked.
func (d *Dispatcher) wake(c *crew) {
	if c.again = true; c.looking || d.closed {
		return
	}
	c.looking = true
	d.busy++
	c.work.Go(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		for c.again {
			c.again = false
			d.mu.Unlock()
			d.look(c)
			d.mu.Lock()
		}
		c.looking = false
		d.done()
	})
}

func (d *Dispatcher) look(c *crew) {
	p := c.live.Profile()
	defer p.Close()
	boards := kanban.Boards{Root: c.live.Home.Root}
	err := p.Contain(func() (failures error) {
		for _, slug := range boards.List() {
			if d.Only != "" && slug != d.Only {
				continue
			}
			board, err := d.board(boards, slug)
			if err == nil {
				err = errors.Join(d.start(c, p, board), c.tell(p, board))
			}
			failures = errors.Join(failures, err)
		}
		return failures
	})
	if err != nil && err.Error() != fmt.Sprint(c.fault) {
		p.Log.Error("tasks cannot be dispatched", "logger", surface, "error", err)
	}
	c.fault = err
}

func (d *Dispatcher) board(boards kanban.Boards, slug string) (*kanban.Board, error) {
	d.taking.Lock()
	defer d.taking.Unlock()
	path := boards.Path(slug)
	file, err := os.Stat(path)
	if known := d.boards[path]; err != nil || os.SameFile(file, known.file) {
		return known.Board, err
	}
	board, err := boards.Open(slug)
	if err != nil {
		return nil, err
	} else if d.boards == nil {
		d.boards = map[string]openBoard{}
	}
	d.boards[path], d.opened = openBoard{board, file}, append(d.opened, board)
	return board, nil
}

func (d *Dispatcher) start(c *crew, p *profile.Profile, board *kanban.Board) error {
	d.taking.Lock()
	defer d.taking.Unlock()
	settings, home := p.Config.Kanban, c.live.Home
	for (settings.DispatchInGateway || d.idle != nil) && d.mayStart(c) && pause.Check(home) == nil {
		lease, err := board.Take(home.Profile, settings.MaxInProgress, p.NewSessionID)
		if lease == nil {
			return err
		}
		d.mu.Lock()
		d.started, d.busy = d.started+1, d.busy+1
		d.mu.Unlock()
		c.work.Go(func() { d.run(c, lease) })
	}
	return nil
}

func (d *Dispatcher) mayStart(c *crew) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.closed && c.ctx.Err() == nil && (d.Most <= 0 || d.started < d.Most)
}

func (d *Dispatcher) run(c *crew, lease *kanban.Lease) {
	p := c.live.Profile()
	defer p.Close()
	p.Log.Info("task started", "logger", surface, "task", lease.Task.ID, "session", lease.Task.Session)
	p.Note("recording how a task ended", attempt{lease, c.live, d.Env}.run(c.ctx, p))
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.Ended != nil {
		d.Ended(lease.Task.ID)
	}
	for _, other := range d.crews { // its children may be anyone's
		d.wake(other)
	}
	d.done()
}

// tell lets chats know of tasks that have ended.
func (c *crew) tell(p *profile.Profile, board *kanban.Board) error {
	name := c.live.Home.Profile
	if err := board.Notify(name, p.Report); err != nil || time.Since(c.alertedAt) < alertEvery {
		return err
	}
	return board.Alert(name, func(blocked []kanban.Task) error {
		c.alertedAt = time.Now()
		var lines []string
		for _, t := range blocked[:min(len(blocked), tasksInAlert)] {
			lines = append(lines, fmt.Sprintf("%s %s: %s", t.ID, quote.OneLine(t.Title, 60), quote.OneLine(t.Reason, 300)))
		}
		return p.Alert(p.Config.Say("⚠ Tasks of profile %s on board %s are blocked (%d):", "⚠ 配置 %s 在看板 %s 上有任务受阻（%d 个）：", name, board.Slug, len(blocked)) +
			"\n" + quote.Fence(strings.Join(lines, "\n")))
	})
}

// Drop implements gateway.Service.
func (d *Dispatcher) Drop(live *profile.Live) {
	d.mu.Lock()
	c := d.crews[live]
	delete(d.crews, live)
	d.mu.Unlock()
	if c != nil {
		c.cancel()
		c.work.Wait()
	}
}

// Shutdown implements gateway.Service. A task that outlasts ctx goes back to ready, to be resumed.
func (d *Dispatcher) Shutdown(ctx context.Context) {
	d.mu.Lock()
	crews := d.crews
	d.closed, d.crews = true, nil
	d.mu.Unlock()
	for _, c := range crews {
		defer context.AfterFunc(ctx, c.cancel)()
	}
	for _, c := range crews {
		c.work.Wait()
		c.cancel()
	}
	for _, board := range d.opened {
		_ = board.Close() // every change has been committed
	}
}
