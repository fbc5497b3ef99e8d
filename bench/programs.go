package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

const answer = "That is all."

var errNotApplicable = errors.New("not applicable")

// program is an agent to measure, and how to drive it.
type program struct {
	name, path string
	ours       bool
	runs       int // how many fresh runs make a median
	configFile string
	config     func(modelURL, workDir string) string
	ask        func(run int) []string
	shell      func(command string) turn.ToolCall
	gateway    func(d *daemon, profile int) (files map[string]string)
}

func ourHermes(path string) program {
	p := pythonHermes(path)
	p.name, p.ours, p.runs, p.config, p.gateway = "Hermes in Go", true, 40, hermesConfig, hermesGateway
	return p
}

func hermesConfig(modelURL, _ string) string {
	return "model:\n  default: scripted\n  provider: custom\n  base_url: " + modelURL + "\n  api_key: bench-key\n  context_length: 1000000\n"
}

func pythonHermes(path string) program {
	return program{
		name: "Python Hermes", path: path, runs: 3, configFile: ".hermes/config.yaml",
		// Its reviews in the background would take the model's scripted calls.
		config: func(modelURL, workDir string) string {
			return hermesConfig(modelURL, workDir) + "memory: {nudge_interval: 0}\nskills: {creation_nudge_interval: 0}\n"
		},
		ask: func(int) []string { return []string{"chat", "-Q", "-q", "hi"} },
		shell: func(command string) turn.ToolCall {
			return turn.ToolCall{Name: "terminal", Arguments: fmt.Sprintf(`{"command":%q}`, command)}
		},
	}
}

func picoClaw(path string) program {
	return program{
		name: "PicoClaw", path: path, runs: 40, configFile: ".picoclaw/config.json", gateway: picoGateway,
		config: func(modelURL, workDir string) string {
			return fmt.Sprintf(`{"version":3,"agents":{"defaults":{"workspace":%q,"model_name":"scripted","context_window":1000000,
				"max_tool_iterations":90,"summarize_message_threshold":1000}},
				"model_list":[{"model_name":"scripted","model":"openai/scripted","api_keys":["bench-key"],"api_base":%q}]}`, workDir, modelURL)
		},
		// A new session each time, as the others start.
		ask: func(run int) []string {
			return []string{"agent", "-m", "hi", "-s", fmt.Sprint("agent:main:bench", run)}
		},
		shell: func(command string) turn.ToolCall {
			return turn.ToolCall{Name: "exec", Arguments: fmt.Sprintf(`{"action":"run","command":%q}`, command)}
		},
	}
}

// installation is a program with a fresh home and a model of its own.
type installation struct {
	program
	home, work string
	model      *llmtest.Server
	asked      int
}

// install sets a program up with a model that makes calls, one a round, and then answers.
func install(p program, prepare setup, calls ...turn.ToolCall) (*installation, error) {
	home, err := os.MkdirTemp("", "hermes-bench-")
	if err != nil {
		return nil, err
	}
	in := &installation{program: p, home: home, work: filepath.Join(home, "work")}
	in.model = llmtest.NewServer(func(request llmtest.Request) llmtest.Reply {
		if done := len(results(request)); done < len(calls) && len(request.Tools) > 0 {
			return llmtest.Reply{Calls: []turn.ToolCall{calls[done]}}
		}
		return llmtest.Reply{Text: answer}
	})
	if err = errors.Join(os.Mkdir(in.work, 0o700), in.configure("")); err == nil {
		err = prepare.apply(in)
	}
	if err != nil {
		in.remove()
		return nil, err
	}
	return in, nil
}

func (in *installation) configure(more string) error {
	path := filepath.Join(in.home, in.configFile)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(in.config(in.model.URL, in.work)+more), 0o600))
}

func (in *installation) remove() {
	in.model.Close()
	os.RemoveAll(in.home)
}

// question runs one turn in a new process, and returns its wall and processor time.
func (in *installation) question() (wall, cpu time.Duration, err error) {
	in.asked++
	command := exec.Command(in.path, in.ask(in.asked)...)
	command.Dir, command.Env = in.work, []string{"HOME=" + in.home, "PATH=" + os.Getenv("PATH")}
	start := time.Now()
	output, err := command.CombinedOutput()
	wall = time.Since(start)
	if err != nil || !strings.Contains(string(output), answer) {
		return 0, 0, errors.Join(fmt.Errorf("no answer in: %s", output), err)
	}
	return wall, command.ProcessState.UserTime() + command.ProcessState.SystemTime(), nil
}

// results returns the tool results since the user last spoke.
func results(request llmtest.Request) (texts []string) {
	for _, message := range request.Messages {
		switch message.From {
		case turn.Tool:
			texts = append(texts, message.Text)
		case turn.User:
			texts = nil
		}
	}
	return texts
}
