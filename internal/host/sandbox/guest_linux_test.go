package sandbox_test

import (
	"io"
	"os"
	"testing"

	"hermes/internal/host/shell"
)

func TestAGuestChangesNothingAboutOthersFiles(t *testing.T) {
	for _, noNamespaces := range []bool{false, true} {
		s := newSite(t)
		s.limits.Guest, s.limits.NoNamespaces = true, noNamespaces
		before, err := os.Stat(s.home + "/secret")
		s.must(err)
		result, err := s.shell().Run(t.Context(), shell.Request{Output: io.Discard, Command: `ln -s "$REAL/secret" link
			for name in "$REAL/secret" link "/proc/$PPID/root$REAL/secret"; do chmod 666 "$name"; touch -c -d 2001-01-01 "$name"; done
			echo made >own && grep made own`})
		s.must(err)
		after, err := os.Stat(s.home + "/secret")
		s.must(err)
		if result.ExitCode != 0 || after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
			t.Errorf("without namespaces %v: exit code %d, mode %v, time %v", noNamespaces, result.ExitCode, after.Mode(), after.ModTime())
		}
	}
}
