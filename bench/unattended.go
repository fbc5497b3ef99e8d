package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hermes/internal/turn"
)

const (
	idleJobs = 1000
	dueJobs  = 10
)

// scheduled starts a gateway with 1,000 jobs that are far from due, and returns its processor time a
// second. Then it adds some that soon are, and returns how long the slowest took to reach the model.
func scheduled(p program) ([]float64, error) {
	asked := make(chan time.Time, dueJobs)
	d, _, err := underLoad(p, func() { asked <- time.Now() })
	if err != nil {
		return nil, err
	}
	defer d.remove()
	var entries []string
	save := func() error {
		path := filepath.Join(d.home, ".hermes/cron/jobs.json")
		if err := os.WriteFile(path+".new", []byte(`{"jobs":[`+strings.Join(entries, ",")+`]}`), 0o600); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	}
	for i := range idleJobs {
		entries = append(entries, fmt.Sprintf(`{"id":"idle%d","prompt":"check host %[1]d","schedule":{"kind":"cron","expr":"%d 3 29 2 *"}}`, i, i%60))
	}
	if err := save(); err != nil {
		return nil, err
	}
	time.Sleep(3 * time.Second)
	before := d.processorTime()
	time.Sleep(idleWatch)
	used := (d.processorTime() - before).Seconds() * 1000 / idleWatch.Seconds()

	var slots, late []time.Duration
	start := time.Now()
	for i := range dueJobs {
		slots = append(slots, 3*time.Second+time.Duration(i)*730*time.Millisecond)
		entries = append(entries, fmt.Sprintf(`{"id":"due%d","prompt":"go","schedule":{"kind":"once","run_at":%q}}`, i, start.Add(slots[i]).Format(time.RFC3339Nano)))
	}
	if err := save(); err != nil {
		return nil, err
	}
	for _, slot := range slots {
		select {
		case at := <-asked:
			late = append(late, at.Sub(start)-slot)
		case <-time.After(time.Minute):
			return nil, fmt.Errorf("a job never ran: %s", &d.output)
		}
	}
	return []float64{used, slices.Max(late).Seconds() * 1000}, nil
}

// subAgentStart measures at the model: from its sending delegate_task to its having the child's first request.
func subAgentStart(p program, _ setup) (float64, error) {
	const goal = "look around"
	arguments, _ := json.Marshal(map[string]string{"goal": goal})
	in, err := install(p, nil, turn.ToolCall{Name: "delegate_task", Arguments: string(arguments)})
	if err != nil {
		return 0, err
	}
	defer in.remove()
	for range p.runs {
		if _, _, err := in.question(); err != nil {
			return 0, err
		}
	}
	var samples []time.Duration
	requests := in.model.Requests()
	for i, request := range requests {
		if len(request.Messages) == 1 && strings.HasPrefix(request.Messages[0].Text, goal) {
			samples = append(samples, request.Received.Sub(requests[i-1].Answered))
		}
	}
	if len(samples) != p.runs {
		return 0, fmt.Errorf("%d sub-agents started, not %d", len(samples), p.runs)
	}
	return medianMillis(samples), nil
}
