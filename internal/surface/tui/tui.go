// Package tui is the terminal interface: one model, shown inline above the terminal's own scrollback
// or full screen. It draws from a turn's events alone.
package tui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

// Seat is an open profile, and a chat with it.
type Seat struct {
	Profile *profile.Profile
	Chat    *profile.Chat
	Notices []string
}

// Close ends the chat and closes the profile's hosts.
func (s *Seat) Close() error { return errors.Join(s.Chat.Close("cli_close"), s.Profile.Close()) }

// Options are what the interface takes from the command.
type Options struct {
	In, Out    *os.File
	Env        config.Env
	FullScreen bool
	Caller     turn.Caller
	Images     []turn.Image // for the first message
	// Open opens another profile, and Profiles runs `hermes profile ARGS` in the current one.
	Open     func(ctx context.Context, name string) (Seat, error)
	Profiles func(ctx context.Context, current string, args []string) (output string, err error)
}

// ErrSignalled says that a signal ended the interface.
var ErrSignalled = errors.New("ended by a signal")

// Run takes the terminal until the user leaves. If they change profile, it closes the seat and puts the
// new one in its place. The caller closes whichever is there at the end.
func Run(ctx context.Context, seat *Seat, options Options) error {
	depth := colorprofile.Detect(options.Out, options.Env.Pairs())
	width, height, _ := term.GetSize(int(options.Out.Fd())) // a terminal of no size gets the usual one
	m := newModel(ctx, seat, options, depth, width, height)
	program := tea.NewProgram(m, tea.WithInput(options.In), tea.WithOutput(options.Out), tea.WithEnvironment(options.Env.Pairs()),
		tea.WithColorProfile(max(depth, colorprofile.ASCII)), tea.WithoutSignalHandler(), tea.WithFilter(m.print))

	signals, ended := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for {
			select {
			case s := <-signals:
				if s != os.Interrupt {
					m.terminate() // an editor may have the terminal
				}
				m.inbox.post(s)
			case <-ended:
				return
			}
		}
	}()
	go m.inbox.deliver(program.Send, ended)

	_, err := program.Run()
	close(ended)
	signal.Stop(signals) // so that another one ends a process whose turn will not stop
	if m.terminated.Err() != nil {
		err = ErrSignalled
	}
	m.work.stop()
	if m.begun {
		fmt.Fprintln(options.Out, "\n"+m.theme.paint(row{{muted, m.say("Carry on with: %s", m.resumeCommand())}}))
	}
	return err
}

func (m *model) resumeCommand() string {
	if m.status.Profile != "default" || m.switched {
		return "hermes -p " + m.status.Profile + " -r " + m.status.Session
	}
	return "hermes -r " + m.status.Session
}

// inbox carries messages from other goroutines to the model, in order and in batches. So a turn never
// waits for the screen, and a fast stream costs a frame a batch and not one a token.
type inbox struct {
	mu      sync.Mutex
	waiting batch
	wake    chan struct{}
}

type batch []tea.Msg

const batchInterval = 16 * time.Millisecond

func (b *inbox) post(msg tea.Msg) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, msg)
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *inbox) take() (taken batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken, b.waiting = b.waiting, nil
	return taken
}

func (b *inbox) deliver(send func(tea.Msg), ended <-chan struct{}) {
	for {
		select {
		case <-b.wake:
			send(b.take())
			time.Sleep(batchInterval)
		case <-ended:
			return
		}
	}
}

// work is what runs in the background on one seat.
type work struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newWork(ctx context.Context) *work {
	w := &work{}
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w
}

func (w *work) stop() {
	w.cancel()
	w.running.Wait()
}

// update is a change to the model that another goroutine asks for.
type update func()

// background runs a job off the screen's goroutine. What it returns is then run on it, unless the seat has changed.
func (m *model) background(job func(context.Context, Seat) update) {
	w, seat := m.work, *m.seat
	w.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				stack := debug.Stack()
				m.inbox.post(update(func() { panic(fmt.Sprintf("%v\n%s", cause, stack)) })) // where the terminal gets restored
			}
		}()
		if then := job(w.ctx, seat); then != nil {
			m.inbox.post(update(func() {
				if m.work == w {
					then()
				}
			}))
		}
	})
}
