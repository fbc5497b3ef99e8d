package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hermes/internal/turn"
)

const roundsPerTurn = 20

func figures(histories ...*history) []figure {
	all := []figure{
		{"one question, start to exit", "ms", func(p program) (float64, error) { return oneQuestion(p, nil, false) }},
		{"one question, processor time", "ms", func(p program) (float64, error) { return oneQuestion(p, nil, true) }},
		{"echo round", "ms", func(p program) (float64, error) { return echoRound(p, nil) }},
		{"echo round, processor time", "ms", func(p program) (float64, error) { return roundProcessorTime(p, nil, p.echo) }},
		{"200-line read_file round", "ms", func(p program) (float64, error) { return readRound(p, nil) }},
		{"200-line read_file round, processor time", "ms", func(p program) (float64, error) { return roundProcessorTime(p, writeFiles, readFile) }},
		{"echo round, sandboxed", "ms", oursOnly(echoRound, pathLimits)},
		{"200-line read_file round, sandboxed", "ms", oursOnly(readRound, pathLimits)},
		{"echo round, SSH", "ms", overSSH(echoRound)},
		{"200-line read_file round, SSH", "ms", overSSH(readRound)},
		{"echo round, Docker", "ms", inDocker(echoRound)},
		{"200-line read_file round, Docker", "ms", inDocker(readRound)},
		{"echo round, Apptainer", "ms", inApptainer},
		{"round with a checkpoint of 5,000 files", "ms", checkpointRound},
		{"one question, 75 skills", "ms", oursOnly(func(p program, s setup) (float64, error) { return oneQuestion(p, s, false) }, manySkills)},
		{"starting a sub-agent", "ms", oursOnly(subAgentStart, nil)},
		{"first request", "bytes", func(p program) (float64, error) { return firstRequest(p, nil) }},
		{"first request, 10 MCP servers", "bytes", oursOnly(firstRequest, manyServers)},
		{"one question, 10 MCP servers", "ms", oursOnly(func(p program, s setup) (float64, error) { return oneQuestion(p, s, false) }, manyServers)},
		{"MCP call round", "ms", oursOnly(mcpRound, manyServers)},
		{"web_extract round, 1 MB page", "ms", oursOnly(extractRound, nil)},
		{"browser_navigate round, 2 KB page", "ms", oursOnly(browserRound(2<<10), nil)},
		{"browser_navigate round, 200 KB page", "ms", oursOnly(browserRound(200<<10), nil)},
		{"echo round, a plugin's hook before and after", "ms", oursOnly(echoRound, withPlugin)},
		{"adopting 100000 messages, first question", "ms", oursOnly(adoption(false), nil)},
		{"adopting 100000 messages, until indexed", "ms", oursOnly(adoption(true), nil)},
		{"judging a command", "µs", judging},
		{"echo round, 400 KB conversation", "ms", oursOnly(echoRound, longConversation)},
		{"sessions list, no messages", "ms", oursOnly(listSessions, nil)},
	}
	for _, h := range histories {
		all = append(all, h.figures()...)
	}
	return slices.Concat(all, terminalFigures(), dashboardFigures(histories[0]), gatewayFigures())
}

func oursOnly(measure func(program, setup) (float64, error), prepare setup) func(program) (float64, error) {
	return func(p program) (float64, error) {
		if !p.ours {
			return 0, errNotApplicable
		}
		return measure(p, prepare)
	}
}

func medianMillis(samples []time.Duration) float64 {
	slices.Sort(samples)
	return float64(samples[len(samples)/2]) / float64(time.Millisecond)
}

// oneQuestion leaves out the first run, in which a program sets its home up.
func oneQuestion(p program, prepare setup, processor bool, calls ...turn.ToolCall) (float64, error) {
	in, err := install(p, prepare, calls...)
	if err != nil {
		return 0, err
	}
	defer in.remove()
	var samples []time.Duration
	for range p.runs + 1 {
		took, cpu, err := in.question()
		if err != nil {
			return 0, err
		}
		if processor {
			took = cpu
		}
		samples = append(samples, took)
	}
	return medianMillis(samples[1:]), nil
}

func firstRequest(p program, prepare setup) (float64, error) {
	in, err := install(p, prepare)
	if err != nil {
		return 0, err
	}
	defer in.remove()
	if _, _, err := in.question(); err != nil {
		return 0, err
	}
	for _, request := range in.model.Requests() {
		if len(request.Tools) > 0 {
			return float64(len(request.Body)), nil
		}
	}
	return 0, errors.New("no request offered tools")
}

// setup changes an installation before it is measured.
type setup func(*installation) error

func (s setup) apply(in *installation) error {
	if s == nil {
		return nil
	}
	return s(in)
}

func echoRound(p program, prepare setup) (float64, error) { return round(p, prepare, p.echo) }

func (p program) echo(i int) turn.ToolCall { return p.shell("echo " + mark(i)) }

func readRound(p program, prepare setup) (float64, error) {
	return round(p, func(in *installation) error { return errors.Join(writeFiles(in), prepare.apply(in)) }, readFile)
}

// readFile reads another file each time, since a peer answers a repeated read with a stub.
func readFile(i int) turn.ToolCall {
	return turn.ToolCall{Name: "read_file", Arguments: fmt.Sprintf(`{"path":"%d.txt"}`, i)}
}

func writeFiles(in *installation) (err error) {
	for i := range roundsPerTurn {
		var text strings.Builder
		for line := range 199 {
			fmt.Fprintf(&text, "line %d of file %d: the quick brown fox jumps over the lazy dog\n", line, i)
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(in.work, fmt.Sprint(i, ".txt")), []byte(text.String()+mark(i)+"\n"), 0o644))
	}
	return err
}

// roundProcessorTime shares out what a turn of rounds costs beyond a question, with the children of the process.
func roundProcessorTime(p program, prepare setup, call func(int) turn.ToolCall) (float64, error) {
	without, withoutErr := oneQuestion(p, prepare, true)
	with, err := oneQuestion(p, prepare, true, turnOf(call)...)
	return (with - without) / roundsPerTurn, errors.Join(withoutErr, err)
}

func turnOf(call func(int) turn.ToolCall) (calls []turn.ToolCall) {
	for i := range roundsPerTurn {
		calls = append(calls, call(i))
	}
	return calls
}

func mark(i int) string { return fmt.Sprintf("mark-%d-end", i) }

// round measures at the model: from its sending a call to its having the request with the result.
func round(p program, prepare setup, call func(int) turn.ToolCall) (float64, error) {
	return provenRound(p, prepare, mark, call)
}

// provenRound fails unless the result of each call holds its proof.
func provenRound(p program, prepare setup, proof func(int) string, call func(int) turn.ToolCall) (float64, error) {
	in, err := install(p, prepare, turnOf(call)...)
	if err != nil {
		return 0, err
	}
	defer in.remove()
	turns := max(1, p.runs/4)
	for range turns {
		if _, _, err := in.question(); err != nil {
			return 0, err
		}
	}
	var samples []time.Duration
	requests := in.model.Requests()
	for i, request := range requests {
		if texts := results(request); len(texts) > 0 && len(request.Tools) > 0 {
			if last := len(texts) - 1; !strings.Contains(texts[last], proof(last)) {
				return 0, fmt.Errorf("call %d gave %.300s", last, texts[last])
			}
			samples = append(samples, request.Received.Sub(requests[i-1].Answered))
		}
	}
	if len(samples) != turns*roundsPerTurn {
		return 0, fmt.Errorf("%d rounds ran, not %d", len(samples), turns*roundsPerTurn)
	}
	return medianMillis(samples), nil
}
