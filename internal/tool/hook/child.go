package hook

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"hermes/internal/host"
	"hermes/internal/host/local"
)

//go:embed runner.py
var runner string

const (
	maxMessage = 32 << 20
	stopWait   = 5 * time.Second // longer than the runner gives itself
)

// child is a running runner.py. Each side writes one JSON object a line.
type child struct {
	process host.Process
	loaded  []Loaded
	life    context.Context
	end     context.CancelCauseFunc
	gone    chan struct{}

	lastID  atomic.Int64
	waiting sync.Map // of chan reply, by id
	writing sync.Mutex
}

type request struct {
	ID      int64           `json:"id"`
	Kind    string          `json:"kind"`
	Name    string          `json:"name,omitempty"`
	Dir     string          `json:"dir,omitempty"`
	Payload json.RawMessage `json:"payload"`
}

// reply ends a request, unless it names a Tool to run for it first.
type reply struct {
	ID    int64
	Value json.RawMessage
	Error string
	Tool  string
}

func start(l launch, printed func(line string)) (*child, error) {
	process, err := local.New(l.env).Start(context.Background(), host.Command{Args: []string{l.program, "-c", runner}, Dir: l.dir})
	if err != nil {
		return nil, fmt.Errorf("install Python 3, or name it in plugins.python: %w", err)
	}
	c := &child{process: process, gone: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(context.Background())
	go c.attend(printed)
	payload, _ := json.Marshal(l.setup) // only strings
	data, err := c.ask(context.Background(), request{Kind: "load", Payload: payload}, hookTimeout, nil)
	if err = cmp.Or(err, json.Unmarshal(data, &c.loaded)); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

// attend reads the child until it ends.
func (c *child) attend(printed func(line string)) {
	defer close(c.gone)
	var last string
	var reading sync.WaitGroup
	reading.Go(func() {
		stderr := bufio.NewReader(c.process.Stderr())
		for line, _, err := stderr.ReadLine(); err == nil; line, _, err = stderr.ReadLine() {
			last = string(line)
			printed(last)
		}
	})
	reading.Go(c.deliver)
	code, _ := c.process.Wait() // a local one's is known
	defer c.process.Close()
	defer time.AfterFunc(lastWords, func() { c.process.Close() }).Stop()
	reading.Wait()
	c.end(fmt.Errorf("the Python child exited with %d; its last words were %q", code, last))
}

func (c *child) deliver() {
	lines := bufio.NewScanner(c.process.Stdout())
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		var r reply
		if json.Unmarshal(lines.Bytes(), &r) != nil {
			continue // a banner from before the runner took the stream over
		}
		if replies, awaited := c.waiting.Load(r.ID); awaited {
			select {
			case replies.(chan reply) <- r:
			default: // it has given up
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		c.kill(errors.New("a plugin's answer is over the limit of 32 MB"))
	}
}

func (c *child) send(r request) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = json.NewEncoder(c.process.Stdin()).Encode(r) // if it has ended, its life says why
}

// ask kills a child that is silent for too long, since nothing else frees its thread.
func (c *child) ask(ctx context.Context, r request, limit time.Duration, dispatch Dispatch) (json.RawMessage, error) {
	r.ID = c.lastID.Add(1)
	replies := make(chan reply, 1)
	c.waiting.Store(r.ID, replies)
	defer c.waiting.Delete(r.ID)
	patience := time.AfterFunc(limit, func() { c.kill(fmt.Errorf("a plugin gave no answer for %s, so the Python child was ended", limit)) })
	defer patience.Stop()
	for c.send(r); ; patience.Reset(limit) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.life.Done():
			return nil, context.Cause(c.life)
		case got := <-replies:
			if got.Error != "" {
				return nil, errors.New(got.Error)
			} else if got.Tool == "" {
				return got.Value, nil
			}
			patience.Stop() // a person may be asked
			result := `{"error":"dispatch_tool works only inside a plugin's tool or command"}`
			if dispatch != nil {
				result = dispatch(got.Tool, got.Value)
			}
			payload, _ := json.Marshal(result) // a string always encodes
			c.send(request{ID: r.ID, Kind: "result", Payload: payload})
		}
	}
}

func (c *child) kill(why error) {
	c.end(why)
	_ = c.process.Kill() // there is nothing else to try
}

// stop lets the plugins' exit handlers run.
func (c *child) stop() {
	c.process.Stdin().Close()
	defer time.AfterFunc(stopWait, func() { c.kill(context.Canceled) }).Stop()
	<-c.gone
}
