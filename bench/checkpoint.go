package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// checkpointRound measures a turn's first round, whose command changes one file of 5,000 and so
// has the next turn save it. It leaves out the first turn, which saves them all.
func checkpointRound(p program) (float64, error) {
	if !p.ours {
		return 0, errNotApplicable
	}
	in, err := install(p, nil, p.shell("echo more >> 0/0.txt"))
	if err != nil {
		return 0, err
	}
	defer in.remove()
	err = in.configure("checkpoints:\n  enabled: true\n")
	for i := range 5000 {
		dir := filepath.Join(in.work, fmt.Sprint(i%100))
		err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".txt")), fmt.Appendf(nil, "%2000d\n", i), 0o644))
	}
	const turns = 16
	for i := 0; i < turns && err == nil; i++ {
		_, _, err = in.question()
	}
	if err != nil {
		return 0, err
	}
	if refs, _ := os.ReadDir(filepath.Join(in.home, ".hermes/checkpoints/store/refs/hermes")); len(refs) != 1 {
		return 0, errors.New("no checkpoint was made")
	}
	var samples []time.Duration
	requests := in.model.Requests()
	for i, request := range requests {
		if len(results(request)) > 0 {
			samples = append(samples, request.Received.Sub(requests[i-1].Answered))
		}
	}
	return medianMillis(samples[1:]), nil
}
