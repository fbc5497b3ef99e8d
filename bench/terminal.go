package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/session"
	"hermes/internal/turn"
)

const (
	lastWord = "FINIS"
	// A reply comes in pieces of this many characters, one each millisecond.
	pieceLength = 40
	mixedReply  = "## Disk\n\nThe volume `/var` is **93%** full, 备份已经完成。 Most of it is the access log, which was never rotated.\n\n" +
		"- rotate daily\n- keep a week\n\n```sh\ndu -sh /var/log/* | sort -h # largest last\n```\n\n| Path | Size |\n|---|--:|\n| /var/log | 31 GB |\n\n"
)

func terminalFigures() (all []figure) {
	add := func(name string, measure func(program, setup) (float64, error), prepare setup) {
		all = append(all, figure{"terminal, " + name, "ms", oursOnly(measure, prepare)})
	}
	add("start to a key on screen", firstKey("Hermes"), nil)
	add("resuming 2,000 messages", firstKey(lastWord, "-r", "long"), manyMessages)
	add("resuming 2,000 messages, full screen", firstKey(lastWord, "--tui", "-r", "long"), manyMessages)
	for _, shape := range [][3]string{{"Markdown", "", mixedReply}, {"one paragraph", "", "the `disk` is **full**, 备份已经完成。"}, {"one code block", "```sh\n", "du -sh /var/log/* | sort -h # largest last\n"}} {
		for _, size := range []int{25, 100, 400} {
			reply := shape[1] + strings.Repeat(shape[2], size*1000/len(shape[2]))
			add(fmt.Sprintf("processor time for %d KB of %s", size, shape[0]), streaming(reply), nil)
		}
	}
	add("processor time in 10 idle seconds", idleTerminal, nil)
	return all
}

// screen is the interface on a terminal of 100x30 that answers no query.
type screen struct {
	*os.File
	process *exec.Cmd
}

func (in *installation) attend(args ...string) (screen, error) {
	command := exec.Command(in.path, args...)
	command.Dir, command.Env = in.work, []string{"HOME=" + in.home, "PATH=" + os.Getenv("PATH"), "TERM=xterm-256color"}
	file, err := pty.StartWithSize(command, &pty.Winsize{Cols: 100, Rows: 30})
	return screen{file, command}, err
}

// await reads until each text has been written.
func (s screen) await(texts ...string) error {
	defer time.AfterFunc(time.Minute, func() { _ = s.process.Process.Kill() }).Stop()
	var seen []byte
	for buffer := make([]byte, 32<<10); len(texts) > 0; {
		n, err := s.Read(buffer)
		if err != nil {
			return fmt.Errorf("%q never came after %q: %w", texts, seen, err)
		}
		seen = append(seen[max(len(seen)-200, 0):], buffer[:n]...)
		texts = slices.DeleteFunc(texts, func(text string) bool { return bytes.Contains(seen, []byte(text)) })
	}
	return nil
}

func (s screen) end() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait() // it was killed
	s.Close()
}

// firstKey times from the start until proof is on screen, and a key that was typed at the prompt is too.
func firstKey(proof string, args ...string) func(program, setup) (float64, error) {
	return func(p program, prepare setup) (float64, error) {
		in, err := install(p, prepare)
		if err != nil {
			return 0, err
		}
		defer in.remove()
		var samples []time.Duration
		for range p.runs + 1 {
			start := time.Now()
			s, err := in.attend(args...)
			if err != nil {
				return 0, err
			}
			// The terminal echoes no more once the prompt is up.
			if err = s.await(proof, "Ask anything"); err == nil {
				_, err = s.WriteString("§")
				err = errors.Join(err, s.await("§"))
			}
			samples = append(samples, time.Since(start))
			if s.end(); err != nil {
				return 0, err
			}
		}
		return medianMillis(samples[1:]), nil
	}
}

func manyMessages(in *installation) error {
	stores, err := profile.OpenStores(config.Home{Dir: filepath.Join(in.home, ".hermes")}, config.Audit{})
	if err != nil {
		return err
	}
	var messages []turn.Message
	for i := range 500 {
		call := in.shell("du -sh /var/*")
		call.ID = fmt.Sprint("call", i)
		messages = append(messages, turn.Message{From: turn.User, Text: "what fills the disk? 请检查"}, turn.Message{From: turn.Assistant, Calls: []turn.ToolCall{call}},
			turn.Message{From: turn.Tool, CallID: call.ID, ToolName: call.Name, Text: `{"output":"` + strings.Repeat(`31G /var/log/nginx\n`, 100) + `"}`},
			turn.Message{From: turn.Assistant, Text: strings.Repeat(mixedReply, 3)})
	}
	messages[len(messages)-1].Text += lastWord
	return errors.Join(stores.Sessions.Seed(session.Opening{ID: "long", Source: "cli"}, messages), stores.Close())
}

// streaming measures the whole process, from sending a message until the end of its reply is on screen.
func streaming(reply string) func(program, setup) (float64, error) {
	return func(p program, _ setup) (float64, error) {
		model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.Method != http.MethodPost {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			send := func(text, finish string) {
				quoted, _ := json.Marshal(text)
				fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%s},\"finish_reason\":%s}]}\n\n", quoted, finish)
				_ = http.NewResponseController(w).Flush()
			}
			pace := time.Tick(time.Millisecond)
			for piece := range slices.Chunk([]rune(reply), pieceLength) {
				<-pace
				send(string(piece), "null")
			}
			send("", `"length"`) // the note of that is printed after all of the reply
		}))
		defer model.Close()
		p.config = func(_, work string) string { return hermesConfig(model.URL, work) }
		return attended(p, func(s screen) (time.Duration, error) {
			before := processorTime(s.process.Process.Pid)
			_, err := s.WriteString("go\r")
			err = errors.Join(err, s.await("output limit"))
			return processorTime(s.process.Process.Pid) - before, err
		})
	}
}

// idleTerminal measures after a turn, from when the screen has been still for three seconds.
func idleTerminal(p program, _ setup) (float64, error) {
	return attended(p, func(s screen) (time.Duration, error) {
		_, err := s.WriteString("hi\r")
		err = errors.Join(err, s.await(answer))
		go func() { _, _ = io.Copy(io.Discard, s) }()
		time.Sleep(3 * time.Second)
		before := processorTime(s.process.Process.Pid)
		time.Sleep(10 * time.Second)
		return processorTime(s.process.Process.Pid) - before, err
	})
}

func attended(p program, measure func(screen) (time.Duration, error)) (float64, error) {
	in, err := install(p, nil)
	if err != nil {
		return 0, err
	}
	defer in.remove()
	s, err := in.attend()
	if err != nil {
		return 0, err
	}
	defer s.end()
	if err := s.await("Ask anything"); err != nil {
		return 0, err
	}
	took, err := measure(s)
	return float64(took) / float64(time.Millisecond), err
}
