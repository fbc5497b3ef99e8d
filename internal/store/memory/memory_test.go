package memory

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	f := File{Path: filepath.Join(t.TempDir(), "MEMORY.md")}
	if err := errors.Join(os.WriteFile(f.Path, nil, 0o600), os.Truncate(f.Path, maxFileBytes+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Read(); err == nil || !strings.Contains(err.Error(), "limit of 4 MB") {
		t.Errorf("got %v", err)
	}
}
