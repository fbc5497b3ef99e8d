package cloud

import (
	"bufio"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
)

//go:embed frames.sh
var framesScript string

// framed returns the arguments that run script under frames.sh.
func framed(mode, script string) []string {
	var text strings.Builder
	for line := range strings.Lines(framesScript) {
		if !strings.HasPrefix(line, "#") {
			text.WriteString(line)
		}
	}
	return []string{"/bin/sh", "-c", text.String(), "sh", mode, script}
}

// pipe has a buffer, so that one stream that is read late does not hold up the other.
type pipe struct{ r, w *os.File }

func openPipes(pipes ...*pipe) (err error) {
	for i, p := range pipes {
		if p.r, p.w, err = os.Pipe(); err != nil {
			for _, opened := range pipes[:i] {
				opened.r.Close()
				opened.w.Close()
			}
			return err
		}
	}
	return nil
}

// receiver is the Go end of frames.sh.
type receiver struct {
	outputs map[byte]*os.File // those that have not ended
	ready   chan struct{}
	seen    int    // frames
	noise   string // the end of what else was said, which explains a failure

	settle sync.Once
	exited chan struct{}
	code   int
	err    error
}

func newReceiver(outputs map[byte]*os.File) *receiver {
	return &receiver{outputs: outputs, ready: make(chan struct{}), exited: make(chan struct{})}
}

// read takes the frames of a stream that it has not yet seen, and tells whether the last one came.
func (r *receiver) read(stream io.Reader) (complete bool) {
	lines, skip := bufio.NewReaderSize(stream, 64<<10), r.seen
	for !r.complete() {
		line, err := lines.ReadString('\n')
		if err != nil { // a part of a frame will come again
			r.hear(line)
			return false
		}
		if len(line) < 3 || line[0] != '@' {
			r.hear(line)
		} else if skip--; skip < 0 {
			r.seen++
			r.take(line[1], line[2:len(line)-1])
		}
	}
	return true
}

func (r *receiver) hear(line string) {
	if !strings.HasPrefix(line, "@") {
		r.noise += line
		r.noise = r.noise[max(0, len(r.noise)-1000):]
	}
}

func (r *receiver) take(kind byte, text string) {
	output := r.outputs[kind]
	switch {
	case kind == 'r' && r.seen == 1:
		close(r.ready)
	case kind == 'x':
		r.exit(strconv.Atoi(text))
	case output == nil:
	case text == "":
		output.Close()
		delete(r.outputs, kind)
	default:
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			r.lose(errors.New("its output arrived damaged"))
			return
		}
		_, _ = output.Write(data) // the reader may have left
	}
}

func (r *receiver) exit(code int, err error) {
	r.settle.Do(func() {
		r.code, r.err = code, err
		close(r.exited)
	})
}

func (r *receiver) complete() bool {
	select {
	case <-r.exited:
		return len(r.outputs) == 0
	default:
		return false
	}
}

// lose ends whatever has not ended.
func (r *receiver) lose(cause error) {
	why := strings.Join(strings.Fields(r.noise), " ")
	if cause != nil {
		why = strings.TrimSpace(why + " " + cause.Error())
	}
	r.exit(0, fmt.Errorf("the connection to the sandbox ended (%s)", why))
	for _, output := range r.outputs {
		output.Close()
	}
	clear(r.outputs)
}

// Wait implements host.Process.
func (r *receiver) Wait() (int, error) {
	<-r.exited
	return r.code, r.err
}
