package cloud

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheFirstProcessEndsOneLeaseAfterTheLastPing(t *testing.T) {
	// Each sleep is one line, and pings come during the first 25.
	const clock = `sleep() { echo $1 >>slept; [ $(wc -l <slept) -gt 25 ] || true >` + leaseFile + "; }; "
	command := exec.CommandContext(t.Context(), "/bin/sh", "-c", clock+LeaseCommand()[2]+"; cat slept")
	command.Dir = t.TempDir()
	command.Env = append(command.Environ(), "TMPDIR="+command.Dir)
	if output, err := command.CombinedOutput(); err != nil || string(output) != strings.Repeat("60\n", 35) {
		t.Errorf("got %q and %v", output, err)
	}
}
