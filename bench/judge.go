package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/guard/risk"
)

// judging times the analyser in this process, since from outside it is lost in a round.
func judging(p program) (float64, error) {
	if !p.ours {
		return 0, errNotApplicable
	}
	var samples []time.Duration
	for _, name := range []string{"safe.txt", "ask.txt"} {
		corpus, err := os.ReadFile(filepath.Join("internal/guard/risk/testdata", name))
		if err != nil {
			return 0, errors.Join(errors.New("run this from the top of the project"), err)
		}
		for line := range strings.Lines(string(corpus)) {
			if line[0] != '#' && line[0] != '\n' {
				start := time.Now()
				new(risk.Policy).Command(line, risk.Place{Dir: "/srv/app", Home: "/home/user"})
				samples = append(samples, time.Since(start))
			}
		}
	}
	return 1000 * medianMillis(samples), nil
}
