package cli

import (
	"errors"
	"testing"
)

func TestAFailureOfSeveralStepsIsSaidOnce(t *testing.T) {
	full := errors.New("the disk is full")
	if got := withoutRepeats(errors.Join(full, full, full, errors.New("no log"))); got != "the disk is full\nno log" {
		t.Errorf("got %q", got)
	}
}
