package cloud

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"hermes/internal/host"
)

const (
	killedCode  = 128 + 9
	maxSend     = 360 << 10 // under 512 KB once it is base64
	maxFollows  = 6         // in a row that bring nothing
	outputGrace = 2 * time.Second
)

// Wire is a command behind a REST API that takes and gives only lines of text.
type Wire interface {
	// Send adds to the command's input.
	Send(ctx context.Context, text string) error
	// Follow copies its output from the start, until that ends or the connection does.
	Follow(ctx context.Context, output io.Writer) error
	// Release ends the command, and frees what the service holds for it.
	Release(ctx context.Context) error
}

// Relay returns a Sandbox.Exec, given a way to start a command on a Wire.
func Relay(open func(ctx context.Context, args []string) (Wire, error)) func(context.Context, string) (host.Process, error) {
	return func(ctx context.Context, script string) (_ host.Process, err error) {
		p := &relayed{}
		if err := openPipes(&p.stdin, &p.stdout, &p.stderr); err != nil {
			return nil, err
		}
		p.receiver = newReceiver(map[byte]*os.File{'o': p.stdout.w, 'e': p.stderr.w})
		life, end := context.WithCancelCause(context.Background())
		context.AfterFunc(life, func() { p.stdin.r.Close() })
		p.life, p.end = life, end
		if p.wire, err = open(ctx, framed("relay", script)); err != nil {
			end(err)
			p.lose(err)
			return nil, errors.Join(err, p.Close())
		}
		go p.send()
		go p.receive()
		return p, nil
	}
}

// relayed is a command on a Wire.
type relayed struct {
	*receiver
	wire                  Wire
	stdin, stdout, stderr pipe
	life                  context.Context // ends with the output
	end                   context.CancelCauseFunc
}

func (p *relayed) send() {
	ctx := p.life
	select {
	case <-p.ready:
	case <-ctx.Done():
		return
	}
	for small := make([]byte, 16<<10); ; {
		data := p.gather(small)
		text := "0\n"
		if len(data) > 0 {
			text = fmt.Sprintf("%d\n%s\n", base64.StdEncoding.EncodedLen(len(data))+1, base64.StdEncoding.EncodeToString(data))
		}
		if err := p.wire.Send(ctx, text); err != nil {
			// Most often the command has ended, and its last frames are on their way.
			time.AfterFunc(hangUpGrace, func() { p.end(err) })
			p.stdin.r.Close()
			return
		} else if len(data) == 0 {
			return
		}
	}
}

// gather waits for input. After a lot of it, it waits a moment for more: each request costs a round trip.
func (p *relayed) gather(small []byte) []byte {
	n, _ := p.stdin.r.Read(small)
	if n < len(small) {
		return small[:n]
	}
	large := append(make([]byte, 0, maxSend), small...)[:maxSend]
	_ = p.stdin.r.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	more, _ := io.ReadFull(p.stdin.r, large[n:])
	_ = p.stdin.r.SetReadDeadline(time.Time{})
	return large[:n+more]
}

// receive follows the output to its end, through dropped connections.
func (p *relayed) receive() {
	ctx := p.life
	var err error
	for failures := 0; failures < maxFollows && pause(ctx, time.Duration(failures*failures)*200*time.Millisecond) == nil; failures++ {
		before, began := p.seen, time.Now()
		if err = p.follow(ctx); p.complete() || Status(err)/100 == 4 && Status(err) != http.StatusTooManyRequests {
			break
		} else if p.seen > before || time.Since(began) > 20*time.Second { // proxies drop a quiet one
			failures = -1
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	p.lose(err)
	p.end(nil)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_ = p.wire.Release(ctx) // it goes with the sandbox at the latest
}

func (p *relayed) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- p.wire.Follow(ctx, w)
		w.Close()
	}()
	p.read(r)
	cancel()
	r.Close()
	return <-ended
}

func (p *relayed) Stdin() io.WriteCloser { return p.stdin.w }
func (p *relayed) Stdout() io.Reader     { return p.stdout.r }
func (p *relayed) Stderr() io.Reader     { return p.stderr.r }

// Wait lets the output, which is encoded on the way, catch up with the exit code.
func (p *relayed) Wait() (int, error) {
	if _, err := p.receiver.Wait(); err == nil {
		_ = pause(p.life, outputGrace)
	}
	return p.code, p.err
}

func (p *relayed) Kill() error {
	p.exit(killedCode, nil)
	p.end(nil)
	return nil
}

func (p *relayed) Close() error {
	p.exit(0, os.ErrClosed)
	p.stdin.w.Close()
	p.stdout.r.Close()
	p.stderr.r.Close()
	time.AfterFunc(hangUpGrace, func() { p.end(os.ErrClosed) })
	return nil
}
